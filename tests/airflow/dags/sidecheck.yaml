project: ..
watch:
  - {dag: untouched, task: work, contract: declared}
  - {dag: untouched, task: no_such_task, contract: declared}
  - {dag: untuoched, task: work, contract: misspelt}
  - {dag: untouched_fast, task: work, contract: declared_apart}
monitors:
  - {contract: monitored, schedule: "@daily", connection: warehouse, table: sales}
