# Edit freely. A rule that you change is pinned, and refits keep it and your comments.
# "learned" rules follow history. Override one with a line such as "level: off" or "level: notice".
format: 1
name: stage1_sds
every: month
segments: [sensor_id]
description: Simulated SDS011 readings, fitted on 2019-09
table:
  learned: [schema, rows, duplicates, form, gaps, redelivery, stages] # 25,440 rows; 0% duplicates
  key: [sensor_id, timestamp] # no repeat in 25,440 rows
  validator:
    - {file: sds011_suite.json, pinned: true}
columns:
  sensor_id:
    role: identifier
    type: integer
    learned: [null_share, digits, precision, special_share, variety] # never null
    range: {min: 0} # never negative
  location:
    role: measure
    type: integer
    learned: [null_share, drift, extremes, level, precision, segments, special_share, variety] # never null; median 505 to 506
    determined_by: sensor_id # one value for each
    follows: lat # rank correlation 1
    range: {min: 478, max: 533} # seen 500 to 511
  timestamp:
    role: clock
    type: timestamp
    learned: [null_share, timing, variety] # never null; always inside its period
  lat:
    role: measure
    type: decimal
    learned: [null_share, drift, extremes, level, precision, segments, special_share, variety] # never null; median 48.75 to 48.76
    determined_by: sensor_id # one value for each
    follows: location # rank correlation 1
    range: {min: 48.48, max: 49.03} # seen 48.7 to 48.81
  lon:
    role: measure
    type: decimal
    learned: [null_share, drift, extremes, level, precision, segments, special_share, variety] # never null; median 9.15 to 9.16
    determined_by: sensor_id # one value for each
    range: {min: 8.87, max: 9.44} # seen 9.1 to 9.21
  pm10:
    role: measure
    type: decimal
    learned: [null_share, drift, extremes, level, precision, segments, special_share, variety] # never null; median 7.32 to 17.69
    follows: pm25 # rank correlation 0.92
    range: {tolerate: 0.02, min: 0, max: 140} # seen 1.63 to 64.59
  pm25:
    role: measure
    type: decimal
    learned: [null_share, drift, extremes, level, precision, segments, special_share, variety] # never null; median 4.38 to 10.57
    follows: pm10 # rank correlation 0.92
    range: {tolerate: 0.02, min: 0, max: 90} # seen 0.83 to 49.93
