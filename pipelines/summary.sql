SELECT student.major, programme.title AS programme, count(*) AS students
FROM enrollment
JOIN student USING (student_id)
JOIN programme USING (programme_id)
GROUP BY ALL
ORDER BY ALL
