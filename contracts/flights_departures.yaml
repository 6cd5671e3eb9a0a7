# Edit freely. A rule that you change is pinned, and refits keep it and your comments.
# "learned" rules follow history. Override one with a line such as "level: off" or "level: notice".
# Do not edit "fitted". Its checksums mark the rules that a fit wrote.
format: 2
name: flights_departures
every: day
segments: [carrier, origin, dest]
description: Departures from New York (nycflights13), fitted on January 2013
fitted: aantaw buehto cjprxf cqdebz cyoixh ekxjzs ffcwdp fmdgxs hkpydi idmozm kiosij llpvoi lvoitx osmalc pyphqk qwhalh rriauz srbzjf tdcttj tfdpuw thtbro tmbmxo uvgqlw vkqrue vuibif vwmaia whwtwk wiztbc wycjyg ycuguk ydfyms
table:
  learned: [schema, duplicates, redelivery, rows, form, gaps, stages] # 0% duplicates; 674 to 943 rows
  validator:
    - {file: departure_times.py, pinned: true}
columns:
  dep_time:
    role: measure
    type: integer
    learned: [null_share, special_share, drift, extremes, level, precision, segments, total, variety] # 0.12% to 11% null; median 1,323 to 1,453
    range: {min: 0, max: 7000} # seen 1 to 2,359
    follows: sched_dep_time # rank correlation 0.99
  sched_dep_time:
    role: measure
    type: integer
    learned: [null_share, special_share, drift, extremes, level, precision, segments, total, variety] # never null; median 1,320 to 1,445
    range: {min: 0, max: 5600} # seen 500 to 2,359
    follows: dep_time # rank correlation 0.99
  dep_delay:
    role: measure
    type: integer
    learned: [null_share, special_share, drift, extremes, level, precision, segments, variety] # 0.12% to 11% null; median -4 to 5
    range: {min: -600, max: 900} # seen -30 to 1,301
  arr_time:
    role: measure
    type: integer
    learned: [null_share, special_share, drift, extremes, level, precision, segments, total, variety] # 0.12% to 11% null; median 1,427 to 1,656
    range: {min: 0, max: 8000} # seen 1 to 2,400
    follows: sched_arr_time # rank correlation 0.93
  sched_arr_time:
    role: measure
    type: integer
    learned: [null_share, special_share, drift, extremes, level, precision, segments, total, variety] # never null; median 1,535 to 1,654
    range: {min: 0, max: 7000} # seen 2 to 2,359
    follows: arr_time # rank correlation 0.93
  arr_delay:
    role: measure
    type: integer
    learned: [null_share, special_share, drift, extremes, level, precision, segments, variety] # 0.32% to 12% null; median -16 to 21
    range: {min: -800, max: 1000} # seen -70 to 1,272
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
  tailnum:
    role: identifier
    type: text
    learned: [null_share, special_share, text_form, variety] # 0% to 2.8% null; always upper case
  origin:
    role: category
    type: text
    learned: [null_share, special_share, drift, labels, text_form, variety] # never null; always upper case; 3 labels
    allowed_values: [EWR, JFK, LGA] # no other in 27,004 values
  dest:
    role: category
    type: text
    learned: [null_share, special_share, drift, labels, text_form, variety] # never null; always upper case; 94 labels
  air_time:
    role: measure
    type: integer
    learned: [null_share, special_share, drift, extremes, level, precision, segments, total, variety] # 0.32% to 12% null; median 124 to 149
    range: {min: 0, max: 1200} # seen 20 to 667
    follows: distance # rank correlation 0.99
  distance:
    role: measure
    type: integer
    learned: [null_share, special_share, drift, extremes, level, precision, segments, total, variety] # never null; median 762 to 950
    range: {min: 0, max: 8000} # seen 80 to 4,983
    follows: air_time # rank correlation 0.99
  time_hour:
    role: clock
    type: timestamp
    learned: [null_share, special_share, timing, variety] # never null
