"""The documents that are drawn from other runs. Each is sealed alone, and verified along with those runs."""

from touchstone.contracts import names
from touchstone.contracts.comparison import Comparison
from touchstone.contracts.ranking import Ranking
from touchstone.contracts.trend import Trend

AnyComparison = Comparison | Ranking | Trend
COMPARISONS: dict[str, type[AnyComparison]] = {
    names.COMPARISON: Comparison,
    names.RANKING: Ranking,
    names.TREND: Trend,
}
