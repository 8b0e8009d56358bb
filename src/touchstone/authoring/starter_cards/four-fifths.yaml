# A four-fifths audit: is every group selected at least 80% as often as the most selected group?
# This card is a starting point. A pass does not show compliance with any law or standard.
#
# It needs a table with a row for each person. Put your own file, columns and wording in this command:
#   touchstone import applicants.csv -o audit --outcome 'selected=decision=="Selected"' --stratum sex --stratum race
# For a column with another heading, write --stratum sex=Gender. Add --id with the column of ids, --pseudonyms
# to hide them, and --items with the number of people there should be. Check the groups that it lists. Then grade it:
#   touchstone evaluate audit -s four-fifths.yaml
#
# Below, `name` is the outcome that people want, and `keys` are your columns of groups.
# A bar is met only if the whole 95% interval clears it, so a small group may leave it "not settled".
# To leave out the groups with under 2% of the people, add `exclude_below: 2%` beneath `keys`.
# A blank sex or race counts against every group. To leave those people out, write Declined in the blank cells,
# and add `exclude: Declined` there too.
# The verdict then names those left out. Decide that before you see any result.

score_card_name: Four-fifths audit
levels: [pass, fail]

indicators:
  - id: by_sex
    name: Selection rates by sex
    clause: 29 CFR 1607.4(D)      # where the bar comes from; cite the rule that applies to you
    metric:
      source: impact_ratio
      name: selected
      keys: [sex]
    at_least: 80%

  - id: by_race
    name: Selection rates by race
    clause: 29 CFR 1607.4(D)
    metric:
      source: impact_ratio
      name: selected
      keys: [race]
    at_least: 80%

  # These groups are the smallest, so this needs the most people. Delete it if you are not asked for it.
  - id: by_sex_and_race
    name: Selection rates by sex and race together
    metric:
      source: impact_ratio
      name: selected
      keys: [sex, race]
    at_least: 80%
