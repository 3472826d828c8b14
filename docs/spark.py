"""The latest ratings, on Spark. Run it in testdata/ with spark-submit, after scripts/dist.sh."""

import os
import re

from pyspark import SparkContext, SparkFiles

spark = SparkContext.getOrCreate()
for path in ["../dist/join-mapper", "../dist/topn-reducer", "movies.txt"]:
    spark.addFile(os.path.abspath(path))

# Shipped files are in an executor's working directory, except in local mode.
files_directory = SparkFiles.getRootDirectory() if re.match(r"local($|\[)", spark.master or "") else "."
mapper = (
    f"{files_directory}/join-mapper --threads 1 -d : --columns user,movie,rating,time "
    f"--table {files_directory}/movies.txt --columns movie,title+,genres --on movie --select time,title --top 2"
)
reducer = f"{files_directory}/topn-reducer -n 2 --date 1 --select 2,1"

mapped = spark.textFile("ratings.txt", 4).pipe(mapper, checkCode=True)
for line in mapped.repartition(1).pipe(reducer, checkCode=True).collect():
    print(line)
