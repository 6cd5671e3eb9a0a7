pipeline: university
schedule: "@daily"
datasets:
  student:
    from: {files: "landing/student*.csv"}
    rename: {student_name: first_name}
    key: [student_id]
    to: {parquet: ready/student}
  programme:
    from: {files: "landing/programme*.csv"}
    key: [programme_id]
    to: {parquet: ready/programme}
  enrollment:
    from: {files: "landing/enrollment*.csv"}
    key: [student_id, programme_id]
    to: {parquet: ready/enrollment, mode: history}
  enrollment_summary:
    from: {datasets: [student, programme, enrollment], sql: summary.sql}
    key: [major, programme]
    to: {parquet: ready/enrollment_summary}
