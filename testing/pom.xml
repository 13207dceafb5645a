<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0"
         xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.tutti</groupId>
    <artifactId>tutti-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>tutti-testing</artifactId>
  <description>Lets a project's tests start Tutti's services, as child processes where the tests run on Java 17.</description>

  <dependencies>
    <dependency>
      <groupId>io.tutti</groupId>
      <artifactId>tutti-client-sdk</artifactId>
    </dependency>
    <dependency>
      <groupId>io.tutti</groupId>
      <artifactId>tutti-embedding</artifactId>
      <scope>runtime</scope>
    </dependency>
  </dependencies>

  <build>
    <resources>
      <resource>
        <directory>src/main/resources</directory>
      </resource>
      <resource>
        <!-- It finds a JDK 25 as the command line does. -->
        <directory>../scripts</directory>
        <targetPath>io/tutti/internal/testing</targetPath>
        <includes>
          <include>jdk.sh</include>
        </includes>
      </resource>
    </resources>
  </build>
</project>
