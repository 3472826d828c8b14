<configuration>
  <property><name>mapreduce.framework.name</name><value>yarn</value></property>
</configuration>
