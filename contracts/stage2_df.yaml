# Edit freely. A rule that you change is pinned, and refits keep it and your comments.
# "learned" rules follow history. Override one with a line such as "level: off" or "level: notice".
# Do not edit "fitted". Its checksums mark the rules that a fit wrote.
format: 2
name: stage2_df
every: month
description: Simulated hourly readings, fitted on 2019-09
fitted: bzewnq enrdxu ezuvue feofcg gvzxkd gxkkte kuwivf nckihr nokorj qfpfll rpjqnm udgmoi ujfwbg waailj wsvldf yoxqkh zldmuk
table:
  learned: [schema, duplicates, redelivery, rows, form, gaps, stages] # 0% duplicates; 8,640 rows
columns:
  hour:
    role: clock
    type: timestamp
    learned: [null_share, special_share, timing, variety] # never null
  location:
    role: measure
    type: integer
    learned: [null_share, special_share, drift, extremes, level, precision, total, variety] # never null; median 505
    range: {min: 478, max: 533} # seen 500 to 511
  temperature:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, extremes, level, precision, total, variety] # never null; median 14.68
    range: {min: -22, max: 52} # seen 5.56 to 24.12
    follows: humidity # rank correlation 0.94
  pressure:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, extremes, level, precision, total, variety] # never null; median 98,451
    range: {min: 93800, max: 103400} # seen 97,460 to 99,729
  humidity:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, extremes, level, precision, total, variety] # never null; median 64.53
    range: {min: 0, max: 160} # seen 39.5 to 89.26
    follows: temperature # rank correlation 0.94
  pm10:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, extremes, level, precision, total, variety] # never null; median 11.74
    range: {min: -40, max: 70} # seen 3.87 to 38.16
    follows: pm25 # rank correlation 0.94
  pm25:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, extremes, level, precision, total, variety] # never null; median 7.04
    range: {min: -24, max: 44} # seen 1.83 to 24.29
    follows: pm10 # rank correlation 0.94
