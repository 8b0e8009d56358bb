"""What a figure may record under `parameters`. The manual's list is written from this one."""

PARAMETERS = {
    "confidence": "The level of the interval.",
    "effective_n": "How many independent items the data are worth.",
    "effective_n_at_bounds": "The same with every missing value at its minimum, and at its maximum.",
    "clusters": "The number of clusters, where some hold several items.",
    "range": "The score's declared range.",
    "standard_error": "Of a mean with no range.",
    "acceleration": "BCa's measure of skew, for such a mean.",
    "resamples": "How many were drawn, if the mean was resampled.",
    "seed": "The seed of those resamples.",
    "dominated": "True where a few items carry most of the spread.",
    "missing_in_any_cell": "The missing values whose cell is not known.",
    "unstated_items": "The items that have a value, state no group, and may belong to this cell.",
    "values_undeclared": "True where the cell's items lack a key whose values are not declared.",
    "inapplicable": "True where an optional metric applies to none of the cell's items.",
    "error_rows": "The error rows that have a value of this cost.",
    "bins": "The number of equal bins of confidence.",
    "k": "The number of tries.",
    "judge_weight": "How far the judge is relied on, from 0 to 1.",
    "reference": "The citation for a difference's method.",
}
