# Edit freely. A rule that you change is pinned, and refits keep it and your comments.
# "learned" rules follow history. Override one with a line such as "level: off" or "level: notice".
format: 1
name: stage1_bme
every: month
segments: [sensor_id]
description: Simulated BME280 readings, fitted on 2019-09
table:
  learned: [schema, rows, duplicates, form, gaps, redelivery, stages] # 25,399 rows; 0% duplicates
  key: [sensor_id, timestamp] # no repeat in 25,399 rows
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
  temperature:
    role: measure
    type: decimal
    learned: [null_share, drift, extremes, level, precision, segments, special_share, variety] # never null; median 10.91 to 18.31
    follows: humidity # rank correlation 0.87
    range: {tolerate: 0.02, min: -32, max: 62} # seen 4.26 to 25.52
  pressure:
    role: measure
    type: decimal
    learned: [null_share, drift, extremes, level, precision, segments, special_share, variety] # never null; median 97,730 to 99,430
    range: {tolerate: 0.02, min: 92000, max: 105000} # seen 97,296 to 99,918
  humidity:
    role: measure
    type: decimal
    learned: [null_share, drift, extremes, level, precision, segments, special_share, variety] # never null; median 57.16 to 71.33
    follows: temperature # rank correlation 0.87
    range: {tolerate: 0.02, min: -70, max: 190} # seen 33.19 to 94.74
