"""Every method's versioned id and citation, and every reason for which a figure is withheld.

A change to any number that a method gives needs a new version here.
"""

from enum import Enum

_WILSON = "Wilson (1927), JASA 22:209"
_BCA = "Efron (1987), JASA 82:171"
_ABC = "DiCiccio and Efron (1992), Biometrika 79:231"
_EXPANDED = "expanded as in Hesterberg (2015), The American Statistician 69:371"
_NEWCOMBE = "Newcombe (1998), Statistics in Medicine 17:873"
_OURS = "adapted in docs/methods.md"


class Method(Enum):
    WILSON = "wilson/1", "wilson", _WILSON
    WILSON_EFFECTIVE = "wilson-effective/1", "wilson_clustered", f"{_WILSON}; {_OURS}"
    WILSON_RANGED = "wilson-ranged/1", "wilson_ranged", f"{_WILSON}; {_OURS}"
    BCA = "bca-expanded/1", "bootstrap_bca", f"{_BCA}; {_EXPANDED}"
    ABC = "bca-analytic/1", "bca_analytic", f"{_ABC}; {_EXPANDED}"
    BONETT_PRICE = (
        "bonett-price/1",
        "bonett_price",
        "Bonett and Price (2012), Journal of Educational and Behavioral Statistics 37:479",
    )
    SQUARE_AND_ADD = "square-and-add/1", "newcombe", _NEWCOMBE
    EXTREME_RATE = (
        "extreme-rate/1",
        "wilson_clopper_pearson",
        f"{_WILSON}; Clopper and Pearson (1934), Biometrika 26:404; {_OURS}",
    )
    EXTREME_MEAN = "extreme-mean/1", "bca_bonferroni", f"{_BCA}; {_ABC}; {_OURS}"
    GAP = "largest-gap/1", "newcombe_bonferroni", f"{_NEWCOMBE}; {_OURS}"
    CALIBRATION = "binned-ece/1", "ece_equal_width", f"Naeini, Cooper and Hauskrecht (2015), AAAI; {_OURS}"
    JUDGE = (
        "ppi-wilson/1",
        "ppi_wilson",
        f"Angelopoulos, Duchi and Zrnic (2023), arXiv:2311.01453; {_OURS}",
    )
    COMPONENTS = (
        "one-way-anova/1",
        "anova_moment",
        "Searle, Casella and McCulloch (1992), Variance Components, chapter 3",
    )
    PASS_AT_K = (
        "pass-at-k/1",
        "unbiased_pass_at_k",
        f"Chen et al. (2021), arXiv:2107.03374; Yao et al. (2024), arXiv:2406.12045; {_WILSON}",
    )

    def __init__(self, id: str, estimator: str, reference: str) -> None:
        self.id = id
        self.estimator = estimator
        self.reference = reference


class Reason(Enum):
    """The name is the code, and the value is a phrase for a person."""

    NO_ITEMS = "nothing was observed"
    ONE_UNIT = "one item or cluster gives no interval for a score with no declared range"
    CONSTANT = "identical values give no interval for a score with no declared range"
    UNBOUNDED = "the data set no finite limit on this mean"
    FEW_UNITS = "fewer than 8 independent items: the interval is too unreliable to settle anything"
    OUTSIDE_RANGE = "some values lie outside the declared range, so the figure settles nothing"
    CELL_WITHOUT_INTERVAL = "a cell has no interval, so it could hold any value"
    ONE_CELL = "a gap needs two cells"
    NO_GOLD = "no judged item has a trusted label"
