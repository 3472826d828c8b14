<!-- A site that compresses every job's output by default. -->
<configuration>
  <property><name>mapreduce.output.fileoutputformat.compress</name><value>true</value></property>
  <property><name>mapreduce.output.fileoutputformat.compress.codec</name><value>org.apache.hadoop.io.compress.GzipCodec</value></property>
</configuration>
