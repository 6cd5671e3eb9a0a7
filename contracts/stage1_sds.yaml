# Edit freely. A rule that you change is pinned, and refits keep it and your comments.
# "learned" rules follow history. Override one with a line such as "level: off" or "level: notice".
# Do not edit "fitted". Its checksums mark the rules that a fit wrote.
format: 2
name: stage1_sds
every: month
segments: [sensor_id]
description: Simulated SDS011 readings, fitted on 2019-09
fitted: bzewnq enrdxu ezuvue ffiupg gcegoz gqhaql hwikrr jpfxfw jzrrrw kuwivf rgxovv rwkbnl rzwzcg tluled vtgclw waailj wonrtq ycakwk yoxqkh zgnwvf zugday
table:
  learned: [schema, duplicates, redelivery, rows, form, gaps, stages] # 0% duplicates; 25,440 rows
  key: [sensor_id, timestamp] # no repeat in 25,440 rows
  validator:
    - {file: sds011_suite.json, pinned: true}
columns:
  sensor_id:
    role: identifier
    type: integer
    learned: [null_share, special_share, digits, labels, precision, variety] # never null; 12 labels
    range: {min: 0} # never negative
  location:
    role: measure
    type: integer
    learned: [null_share, special_share, drift, extremes, level, precision, segments, total, variety] # never null; median 506
    range: {min: 478, max: 533} # seen 500 to 511
    determined_by: sensor_id # one value for each
    follows: lat # rank correlation 1
  timestamp:
    role: clock
    type: timestamp
    learned: [null_share, special_share, timing, variety] # never null
  lat:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, extremes, level, precision, segments, total, variety] # never null; median 48.76
    range: {min: 48.48, max: 49.03} # seen 48.7 to 48.81
    determined_by: sensor_id # one value for each
    follows: location # rank correlation 1
  lon:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, extremes, level, precision, segments, total, variety] # never null; median 9.16
    range: {min: 8.87, max: 9.44} # seen 9.1 to 9.21
    determined_by: sensor_id # one value for each
  pm10:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, extremes, level, precision, segments, total, variety] # never null; median 11.21
    range: {min: 0, max: 100} # seen 1.63 to 64.59
    follows: pm25 # rank correlation 0.92
  pm25:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, extremes, level, precision, segments, total, variety] # never null; median 6.62
    range: {min: 0, max: 62} # seen 0.83 to 49.93
    follows: pm10 # rank correlation 0.92
