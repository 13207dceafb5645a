package io.tutti.it;

import static com.tngtech.archunit.core.domain.JavaClass.Predicates.INTERFACES;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.assignableTo;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAPackage;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAnyPackage;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideOutsideOfPackage;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.mapping;
import static java.util.stream.Collectors.toList;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.base.DescribedPredicate;
import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaMember;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.domain.properties.HasModifiers;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import com.tngtech.archunit.library.dependencies.SliceAssignment;
import com.tngtech.archunit.library.dependencies.SliceIdentifier;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Holds the arrows between modules and packages. */
final class ArchitectureTest {
  private static final String WORKER = "io.tutti.internal.worker.";

  /** The two protobuf interfaces are how a codec takes a user's own messages. */
  private static final String SHOWABLE =
      "io\\.tutti\\.[^.]+|java\\..+|com\\.google\\.protobuf\\.(Parser|MessageLite)";

  private static final JavaClasses CLASSES =
      new ClassFileImporter()
          .withImportOption(ImportOption.Predefined.DO_NOT_INCLUDE_TESTS)
          .importPackages("io.tutti");

  @ParameterizedTest(name = "{0} may use: {1}")
  @CsvSource({
    "proto, proto",
    "client-sdk, client-sdk proto",
    "coordinator, coordinator proto",
    "worker, worker client-sdk proto",
  })
  void modulesDependOneWay(String module, String allowed) {
    noClasses()
        .that(inModules(module))
        .should()
        .dependOnClassesThat(
            resideInAPackage("io.tutti..").and(DescribedPredicate.not(inModules(allowed))))
        .check(CLASSES);
  }

  @ParameterizedTest(name = "{0} may use: {1}")
  @CsvSource({
    "memory, memory",
    "schedule, schedule",
    "kernel, kernel memory",
    "cuda, cuda memory",
    "link.frame, link.frame memory",
    "link.transport, link.transport link.frame memory",
    "link.shm, link.shm link.transport link.frame memory",
    "link.tcp, link.tcp link.transport link.frame memory",
    "link, link link.transport link.frame memory",
    "link.connect, link.connect link link.shm link.tcp link.transport memory",
    "meter, meter link.transport",
    "executor, executor link",
    "tensor, tensor executor link cuda kernel memory",
    "group, group executor meter link link.transport link.frame schedule memory",
    "operation, operation group tensor executor meter link link.transport link.frame kernel schedule memory",
    "engine, engine operation group tensor executor meter link.connect link link.transport link.frame cuda kernel schedule memory",
    "service, service memory",
  })
  void theWorkersPackagesDependOneWay(String name, String allowed) {
    String[] packages =
        Arrays.stream(allowed.split(" ")).map(each -> WORKER + each).toArray(String[]::new);
    noClasses()
        .that()
        .resideInAPackage(WORKER + name)
        .should()
        .dependOnClassesThat(
            resideInAPackage(WORKER + ".")
                .and(DescribedPredicate.not(resideInAnyPackage(packages))))
        .check(CLASSES);
  }

  @Test
  void theWorkerKnowsTheSdkByItsInterfacesOnly() {
    noClasses()
        .that()
        .resideInAPackage(WORKER + ".")
        .should()
        .dependOnClassesThat()
        .resideInAPackage("io.tutti.internal.client..")
        .check(CLASSES);
  }

  @Test
  void onlyTheHistogramGoesPastMicrometer() {
    noClasses()
        .that()
        .doNotHaveSimpleName("DurationHistogram")
        .should()
        .dependOnClassesThat()
        .resideInAPackage("io.prometheus..")
        .check(CLASSES);
  }

  /** Once with each package's descendants as part of it, and once with each package by itself. */
  @ParameterizedTest
  @ValueSource(strings = {"(*)..", "(*).(*)..", "(**)"})
  void internalPackagesFormNoCycle(String slice) {
    slices().matching("io.tutti.internal." + slice).should().beFreeOfCycles().check(CLASSES);
  }

  @Test
  void theEnginesClassesFormNoCycle() {
    String engine = Pattern.quote(WORKER) + "(meter|executor|tensor|group|operation|engine)";
    SliceAssignment byTopLevelClass =
        new SliceAssignment() {
          @Override
          public SliceIdentifier getIdentifierOf(JavaClass type) {
            return type.getPackageName().matches(engine)
                ? SliceIdentifier.of(type.getName().replaceFirst("\\$.*", ""))
                : SliceIdentifier.ignore();
          }

          @Override
          public String getDescription() {
            return "the engine's top-level classes";
          }
        };

    slices().assignedFrom(byTopLevelClass).should().beFreeOfCycles().check(CLASSES);
  }

  @Test
  void theRunnerKnowsNoTransportAndNoKindOfMemory() {
    DescribedPredicate<JavaClass> concreteRoutes =
        assignableTo(WORKER + "operation.Route").and(DescribedPredicate.not(INTERFACES));

    assertThat(CLASSES.that(concreteRoutes)).isNotEmpty();
    noClasses()
        .that()
        .haveNameMatching(Pattern.quote(WORKER + "operation.ScheduleRunner") + "(\\$.*)?")
        .should()
        .dependOnClassesThat(
            resideInAnyPackage(WORKER + "cuda..", WORKER + "link..").or(concreteRoutes))
        .check(CLASSES);
  }

  /** Generated classes take their names from the protocol, and are left out. */
  @Test
  void noTwoClassesShareAName() {
    Map<String, List<String>> byName =
        CLASSES.that(resideOutsideOfPackage("io.tutti.internal.proto..")).stream()
            .filter(type -> type.isTopLevelClass() && !type.getName().endsWith("package-info"))
            .collect(groupingBy(JavaClass::getSimpleName, mapping(JavaClass::getName, toList())));

    assertThat(byName.values()).isNotEmpty().filteredOn(names -> names.size() > 1).isEmpty();
  }

  @Test
  void thePublicApiShowsNoInternalGeneratedOrGrpcType() {
    List<JavaClass> api =
        CLASSES.that(resideInAPackage("io.tutti")).stream()
            .filter(ArchitectureTest::isVisible)
            .toList();

    assertThat(api).isNotEmpty();
    for (JavaClass type : api) {
      assertThat(shownBy(type).map(JavaClass::getBaseComponentType))
          .as("the types that %s shows", type.getName())
          .filteredOn(shown -> !shown.isPrimitive())
          .map(JavaClass::getName)
          .allMatch(name -> name.matches(SHOWABLE));
    }
  }

  private static Stream<JavaClass> shownBy(JavaClass type) {
    return Stream.concat(
        type.getAllClassesSelfIsAssignableTo().stream(),
        type.getMembers().stream()
            .filter(ArchitectureTest::isVisible)
            .map(JavaMember::getAllInvolvedRawTypes)
            .flatMap(types -> types.stream()));
  }

  private static boolean isVisible(HasModifiers item) {
    return item.getModifiers().contains(JavaModifier.PUBLIC)
        || item.getModifiers().contains(JavaModifier.PROTECTED);
  }

  /** Matches by where a class was read from, which is its module's jar or folder. */
  private static DescribedPredicate<JavaClass> inModules(String names) {
    String location = ".*/(" + names.replace(' ', '|') + ")/target/[^/]*(classes|\\.jar!)/.*";
    return DescribedPredicate.describe(
        "are in " + names,
        type ->
            type.getBaseComponentType()
                .getSource()
                .filter(source -> source.getUri().toString().matches(location))
                .isPresent());
  }
}
