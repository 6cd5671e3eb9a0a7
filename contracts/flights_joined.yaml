# Edit freely. A rule that you change is pinned, and refits keep it and your comments.
# "learned" rules follow history. Override one with a line such as "level: off" or "level: notice".
# Do not edit "fitted". Its checksums mark the rules that a fit wrote.
format: 2
name: flights_joined
every: day
segments: [origin, carrier, dest]
description: Departures with their weather (nycflights13), fitted on January 2013
fitted: aantaw cdvdxa dnehjn ekxjzs hkpydi kiosij ntlhkx ocacgu pafspg pyphqk sgmrrq tdcttj thtbro uirfin uvgqlw vrbncf wiztbc ycuguk
table:
  learned: [schema, duplicates, redelivery, rows, form, gaps, stages] # 0% duplicates; 674 to 943 rows
columns:
  time_hour:
    role: clock
    type: timestamp
    learned: [null_share, special_share, timing, variety] # never null
  origin:
    role: category
    type: text
    learned: [null_share, special_share, drift, labels, text_form, variety] # never null; always upper case; 3 labels
    allowed_values: [EWR, JFK, LGA] # no other in 27,004 values
  carrier:
    role: category
    type: text
    learned: [null_share, special_share, drift, labels, text_form, variety] # never null; always upper case; 16 labels
    allowed_values: [9E, AA, AS, B6, DL, EV, F9, FL, HA, MQ, OO, UA, US, VX, WN, YV] # no other in 27,004 values
  flight:
    role: measure
    type: integer
    learned: [null_share, special_share, drift, extremes, level, precision, segments, total, variety] # never null; median 1,162 to 1,567
    range: {min: 0, max: 17000} # seen 1 to 8,500
    entities: [dest, carrier, origin] # each keeps close to its last value
  dest:
    role: category
    type: text
    learned: [null_share, special_share, drift, labels, text_form, variety] # never null; always upper case; 94 labels
  dep_delay:
    role: measure
    type: integer
    learned: [null_share, special_share, drift, extremes, level, precision, segments, variety] # 0.12% to 11% null; median -4 to 5
    range: {min: -600, max: 900} # seen -30 to 1,301
  temp:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, extremes, level, precision, segments, total, variety] # 0% to 4.6% null; median 17.06 to 51.98
    range: {min: -100, max: 180} # seen 10.94 to 64.4
  wind_speed:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, extremes, level, precision, segments, total, variety] # 0% to 4.6% null; median 5.754 to 28.77
    range: {min: 0, max: 130} # seen 0 to 42.58
  precip:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, precision, segments, variety, extremes] # 0% to 4.6% null
    range: {min: 0} # never negative
  visib:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, precision, segments, total, variety, extremes] # 0% to 4.6% null
