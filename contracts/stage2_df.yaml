# Edit freely. A rule that you change is pinned, and refits keep it and your comments.
# "learned" rules follow history. Override one with a line such as "level: off" or "level: notice".
format: 1
name: stage2_df
every: month
description: Simulated hourly readings, fitted on 2019-09
table:
  learned: [schema, rows, duplicates, form, gaps, redelivery, stages] # 8,640 rows; 0% duplicates
columns:
  hour:
    role: clock
    type: timestamp
    learned: [null_share, timing, variety] # never null; always inside its period
  location:
    role: measure
    type: integer
    learned: [null_share, drift, extremes, level, precision, special_share, variety] # never null; median 505
    range: {min: 478, max: 533} # seen 500 to 511
  temperature:
    role: measure
    type: decimal
    learned: [null_share, drift, extremes, level, precision, special_share, variety] # never null; median 11.01 to 18.37
    follows: humidity # rank correlation 0.94
    range: {tolerate: 0.02, min: -29, max: 59} # seen 5.56 to 24.12
  pressure:
    role: measure
    type: decimal
    learned: [null_share, drift, extremes, level, precision, special_share, variety] # never null; median 97,717 to 99,434
    range: {tolerate: 0.02, min: 93000, max: 105000} # seen 97,460 to 99,729
  humidity:
    role: measure
    type: decimal
    learned: [null_share, drift, extremes, level, precision, special_share, variety] # never null; median 57.36 to 70.88
    follows: temperature # rank correlation 0.94
    range: {tolerate: 0.02, min: -50, max: 180} # seen 39.5 to 89.26
  pm10:
    role: measure
    type: decimal
    learned: [null_share, drift, extremes, level, precision, special_share, variety] # never null; median 7.76 to 18.43
    follows: pm25 # rank correlation 0.94
    range: {tolerate: 0.02, min: -60, max: 100} # seen 3.87 to 38.16
  pm25:
    role: measure
    type: decimal
    learned: [null_share, drift, extremes, level, precision, special_share, variety] # never null; median 4.64 to 11.15
    follows: pm10 # rank correlation 0.94
    range: {tolerate: 0.02, min: -40, max: 70} # seen 1.83 to 24.29
