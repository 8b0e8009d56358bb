"""Every limit on size and nesting. docs/limits.md says what each one covers and what happens past it."""

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30

# Plans, manifests, score cards and audit responses.
YAML_BYTES = 4 * MIB
YAML_VALUES = 500_000  # after aliases are expanded
YAML_ERRORS = 200
NESTING = 64  # of rows and of paths too
EXPRESSION_CHARACTERS = 10_000
EXPRESSION_DEPTH = 100
UNITS = 1_000_000
LOOKS = 50
# Linux takes at most 128 KiB in one argument, and a pack gets its parameters as arguments.
PARAMS_BYTES = 120 * KIB

# Rows.
ROW_BYTES = 16 * MIB  # result.json and a ledger's line too
ROW_NAMES = 5_000
ROW_VALUES = 2_000_000_000  # rows times names: a name takes room on every row, even where it has no value
LARGEST_REPLICATE = 2**32 - 1

# What one unit leaves behind.
UNIT_OUTPUT_BYTES = 8 * GIB
UNIT_OUTPUT_FILES = 1_000_000
OUTPUT_PATH_BYTES = 1024
OUTPUT_NAME_BYTES = 255
VOID_LINES = 100  # in a failed attempt's rows; with more, none of them counts
EGRESS_LOG_BYTES = 256 * MIB  # about a million requests
RELAY_LOG_BYTES = 64 * MIB  # about five million connections
LOG_HEAD_BYTES = 8 * MIB
LOG_TAIL_BYTES = 64 * KIB

# Runs and bundles.
JSON_BYTES = 2 * GIB
ARCHIVE_BYTES = 64 * GIB  # once expanded
ARCHIVE_MEMBERS = 2_000_000
ARCHIVE_PATH_BYTES = 2048  # a unit's longest path, and room for the directories above it
ARCHIVE_PATH_DEPTH = 128
PROOF_BYTES = 4 * MIB
TIMESTAMP_BYTES = 128 * KIB  # a real one, with its chain of certificates, has under 10 KiB

# A register.
REGISTER_BYTES = 256 * MIB  # as it is downloaded
REGISTER_ENTRIES = 100_000
REGISTER_ENTRY_BYTES = 64 * KIB
REGISTER_SIGNATURES = 2_000  # that are checked for one run's list
REGISTER_SECONDS = 60  # for one git command

# Other tools' logs, and tables.
LOG_SAMPLE_BYTES = 1 * GIB
IMPORTED_TRACES = 1_000_000  # of one pack
ABSENT_ROWS = 1_000_000  # that a log planned and lacks
LOG_TRACES = 10_000  # written from one pack's log
TABLE_BYTES = 2 * GIB
GOLD_BYTES = 256 * MIB
TABLE_COLUMNS = 16_384
TABLE_SYSTEMS = 1_000
TABLE_CELLS = 500_000_000
WORKBOOK_CELLS = 50_000_000  # up to a sheet's last row and column
UNWRITTEN_CELLS = 30_000_000  # left off the ends of a CSV file's rows; they still take memory

# A report's cover.
COVER_BYTES = 256 * KIB
COVER_LINE = 200  # characters
COVER_PASSAGE = 10_000
LOGO_BYTES = 8 * MIB
LOGO_PIXELS = 50_000_000

# The page that `view` writes.
VIEW_VALUES = 20_000_000  # rows times columns
VIEW_TRACES_BYTES = 32 * MIB
VIEW_TRACE_BYTES = 1 * MIB  # of one trace

# Analysis and options.
DEFINITION_CHARACTERS = 1_000  # of a condition too
FIGURES = 2_500_000  # one figure is one metric in one cell
DISPARITY_GROUPS = 300  # every pair of them is tried
CLASSES = 200  # of a classifier
RANKED_SYSTEMS = 200
FEWEST_RESAMPLES = 100
MOST_RESAMPLES = 1_000_000
LARGEST_COUNT = 10**12  # times UNITS, it still fits in 64 bits
JOBS = 1024
