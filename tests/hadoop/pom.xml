<?xml version="1.0" encoding="UTF-8"?>
<!-- Lists the jars of Hadoop itself. The `fetch` script beside it copies them into target/hadoop. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>mapjoin</groupId>
  <artifactId>hadoop-for-tests</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <properties>
    <hadoop.version>3.4.2</hadoop.version>
    <!-- hadoop-client is enough for the local runner. -->
    <hadoop.bundle>hadoop-minicluster</hadoop.bundle>
  </properties>
  <dependencies>
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-streaming</artifactId>
      <version>${hadoop.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>${hadoop.bundle}</artifactId>
      <version>${hadoop.version}</version>
    </dependency>
  </dependencies>
  <profiles>
    <profile>
      <id>cluster</id>
      <activation>
        <property><name>hadoop.bundle</name><value>hadoop-minicluster</value></property>
      </activation>
      <dependencies>
        <dependency>
          <groupId>org.apache.hadoop</groupId>
          <artifactId>hadoop-minikdc</artifactId>
          <version>${hadoop.version}</version>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
