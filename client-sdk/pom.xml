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
  <artifactId>tutti-client-sdk</artifactId>
  <description>The Java SDK: jobs, groups, tensors and operations.</description>

  <dependencies>
    <dependency>
      <groupId>io.tutti</groupId>
      <artifactId>tutti-proto</artifactId>
    </dependency>
    <dependency>
      <!-- For a rendezvous in Redis only. -->
      <groupId>redis.clients</groupId>
      <artifactId>jedis</artifactId>
      <optional>true</optional>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <configuration>
          <archive>
            <manifestEntries>
              <Automatic-Module-Name>io.tutti</Automatic-Module-Name>
            </manifestEntries>
          </archive>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <executions>
          <execution>
            <!-- Users run the examples and benchmarks as source files; this only keeps them compiling. -->
            <id>examples</id>
            <goals>
              <goal>testCompile</goal>
            </goals>
            <configuration>
              <compileSourceRoots>
                <root>${project.basedir}/examples</root>
                <root>${project.basedir}/../benchmarks</root>
                <root>${project.basedir}/../scripts</root>
              </compileSourceRoots>
              <outputDirectory>${project.build.directory}/example-classes</outputDirectory>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-shade-plugin</artifactId>
        <configuration>
          <artifactSet>
            <includes>
              <include>io.tutti</include>
              <include>io.grpc</include>
              <include>io.perfmark</include>
              <include>com.google.code.gson</include>
              <include>com.google.guava</include>
              <include>com.google.protobuf</include>
              <include>org.bouncycastle</include>
            </includes>
          </artifactSet>
          <transformers combine.children="append">
            <transformer implementation="org.apache.maven.plugins.shade.resource.ManifestResourceTransformer">
              <manifestEntries>
                <Automatic-Module-Name>io.tutti</Automatic-Module-Name>
              </manifestEntries>
            </transformer>
            <!-- Codec.protobuf takes the user's messages, so this class goes in as it is. -->
            <transformer implementation="org.apache.maven.plugins.shade.resource.IncludeResourceTransformer">
              <resource>io/tutti/Codec.class</resource>
              <file>${project.build.outputDirectory}/io/tutti/Codec.class</file>
            </transformer>
          </transformers>
        </configuration>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <profile>
      <id>lint</id>
      <build>
        <plugins>
          <plugin>
            <artifactId>maven-compiler-plugin</artifactId>
            <executions>
              <execution>
                <id>examples</id>
                <configuration>
                  <compilerArgs combine.children="append">
                    <arg>-Xlint:all,-processing</arg>
                    <arg>${errorprone.flags} -Xep:DefaultPackage:OFF -Xep:NullAway:OFF -XepOpt:NullAway:OnlyNullMarked=true</arg>
                  </compilerArgs>
                </configuration>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>
    <profile>
      <!-- The sources and the Javadoc. -->
      <id>full</id>
      <activation>
        <property>
          <name>!quick</name>
        </property>
      </activation>
      <build>
        <plugins>
          <plugin>
            <artifactId>maven-source-plugin</artifactId>
          </plugin>
          <plugin>
            <artifactId>maven-javadoc-plugin</artifactId>
            <version>3.12.0</version>
            <configuration>
              <legacyMode>true</legacyMode>
              <subpackages>io.tutti</subpackages>
              <excludePackageNames>*.internal:*.internal.*:*.internal.*.*</excludePackageNames>
              <doctitle>Tutti ${project.version}</doctitle>
              <windowtitle>Tutti ${project.version}</windowtitle>
              <bottom>Tutti ${project.version}</bottom>
              <doclint>all,-missing</doclint>
              <detectOfflineLinks>false</detectOfflineLinks>
              <quiet>true</quiet>
              <additionalJOption>-J-XX:TieredStopAtLevel=1</additionalJOption>
            </configuration>
            <executions>
              <execution>
                <goals>
                  <goal>jar</goal>
                </goals>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
