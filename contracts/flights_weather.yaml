# Edit freely. A rule that you change is pinned, and refits keep it and your comments.
# "learned" rules follow history. Override one with a line such as "level: off" or "level: notice".
# Do not edit "fitted". Its checksums mark the rules that a fit wrote.
format: 2
name: flights_weather
every: day
segments: [origin]
description: Hourly weather at New York's airports (nycflights13), fitted on January 2013
fitted: cdvdxa dnehjn fmknut gurulf itiqqq jnmoeo lxcigh ntlhkx nvsmjk nydwjl ocacgu opvola pafspg pnwjym sccdow sgmrrq tdcttj vrbncf wiztbc wsvldf ycuguk
table:
  learned: [schema, duplicates, redelivery, rows, form, gaps, stages] # 0% duplicates; 67 to 72 rows
  key: [origin, time_hour] # no repeat in 2,226 rows
  validator:
    - {file: weather_schema.py, pinned: true}
columns:
  origin:
    role: category
    type: text
    learned: [null_share, special_share, drift, labels, text_form, variety] # never null; always upper case; 3 labels
    allowed_values: [EWR, JFK, LGA] # no other in 2,226 values
  temp:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, extremes, level, precision, segments, total, variety] # never null; median 15.98 to 50
    range: {min: -100, max: 180} # seen 10.94 to 64.4
  dewp:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, extremes, level, precision, segments, variety] # never null; median -4 to 46.94
    range: {min: -150, max: 200} # seen -9.94 to 59
  humid:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, extremes, level, precision, segments, total, variety] # never null; median 39.72 to 96.6
    range: {min: -160, max: 270} # seen 16.42 to 100
  wind_dir:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, extremes, level, precision, segments, total, variety] # 0% to 4.2% null; median 40 to 320
    range: {min: 0, max: 1100} # seen 0 to 360
  wind_speed:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, extremes, level, precision, segments, total, variety] # never null; median 4.603 to 27.62
    range: {min: 0, max: 130} # seen 0 to 42.58
  wind_gust:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, extremes, level, precision, segments, total, variety] # 2.8% to 100% null; median 17.26 to 41.43
    range: {min: 0, max: 160} # seen 16.11 to 62.14
  precip:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, precision, segments, variety, extremes] # never null
    range: {min: 0} # never negative
  pressure:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, extremes, level, precision, segments, total, variety] # 0% to 53% null; median 999.1 to 1,032
    range: {min: 880, max: 1140} # seen 983.8 to 1,035
  visib:
    role: measure
    type: decimal
    learned: [null_share, special_share, drift, precision, segments, total, variety, extremes] # never null
  time_hour:
    role: clock
    type: timestamp
    learned: [null_share, special_share, timing, variety] # never null
