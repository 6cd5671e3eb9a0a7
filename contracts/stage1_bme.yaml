# Edit freely. A rule that you change is pinned, and refits keep it and your comments.
# "learned" rules follow history. Override one with a line such as "level: off" or "level: notice".
# Do not edit "fitted". Its checksums mark the rules that a fit wrote.
format: 2
name: stage1_bme
every: month
segments: [sensor_id]
description: Simulated BME280 readings, fitted on 2019-09
fitted: cmhklt feofcg ffiupg gcegoz gkyjsl hwikrr jpfxfw jzrrrw kuwivf nckihr ncmbwg nokorj rgxovv rwkbnl rzwzcg tluled ujfwbg vtgclw waailj wonrtq wsvldf ycakwk zgnwvf
table:
  learned: [schema, duplicates, redelivery, rows, form, gaps, stages] # 0% duplicates; 25,399 rows
  key: [sensor_id, timestamp] # no repeat in 25,399 rows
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
    learned: [null_share, special_share, drift, extremes, level, precision, segments, total, variety] # never null; median 9.15
    range: {min: 8.87, max: 9.44} # seen 9.1 to 9.21
    determined_by: sensor_id # one value for each
  temperature:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, extremes, level, precision, segments, total, variety] # never null; median 14.7
    range: {min: -24, max: 54} # seen 4.26 to 25.52
    follows: humidity # rank correlation 0.87
  pressure:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, extremes, level, precision, segments, total, variety] # never null; median 98,453
    range: {min: 93500, max: 103600} # seen 97,296 to 99,918
  humidity:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, extremes, level, precision, segments, total, variety] # never null; median 64.61
    range: {min: 0, max: 170} # seen 33.19 to 94.74
    follows: temperature # rank correlation 0.87
