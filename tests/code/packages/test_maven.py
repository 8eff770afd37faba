import re

import pytest

from tests.code.packages.declarations import read


def xml(**elements):
    return "".join(f"<{tag}>{content}</{tag}>" for tag, content in elements.items())


def dependency(artifact, **more):
    return xml(dependency=xml(groupId="g", artifactId=artifact, **more))


ONE_DEPENDENCY = xml(dependencies=dependency("a", version="1"))


@pytest.mark.parametrize(
    ("prolog", "body", "encoding"),
    [
        ('<?xml version="1.0" standalone="yes"?>', '<name x="&nbsp;">S&oslash;k &lt; &apos;</name>', "ascii"),
        (
            '<!DOCTYPE project [<!ENTITY oslash "&#248;"><!ENTITY me "I">]>',
            "<name>&oslash;&me;</name>",
            "ascii",
        ),
        ('<!DOCTYPE project SYSTEM "absent.dtd">', "<!-- &unknown; --><name>\f\x1b</name>", "ascii"),
        ("", '<build xsi:nil="true"><Xlint:unchecked/></build>', "ascii"),
        ('<?xml version="1.0" encoding="GBK"?>', "<名>中</名>", "gbk"),
        ("<?xml version='1.0' encoding='Windows-31J'?>", "<名>中</名>", "cp932"),
        ('<?xml version="1.0" encoding="Cp1252"?>', "<é>€</é>", "cp1252"),
        ('<?xml version="1.0" encoding="UTF8"?>', "<name>Søk</name>", "latin-1"),
    ],
)
def test_xml_that_maven_accepts(prolog, body, encoding):
    text = f"{prolog}<project>{body}{ONE_DEPENDENCY}</project>"
    assert read("pom.xml", text.encode(encoding)) == [("g:a", "1", "runtime")]


def test_a_prefix_is_part_of_a_name_unless_the_root_has_it():
    text = xml(
        project="<properties><x:v>1</x:v><v>2</v></properties>" + ONE_DEPENDENCY.replace("1", "${x:v}")
    )
    assert read("pom.xml", text) == [("g:a", "1", "runtime")]
    assert read("pom.xml", re.sub("(</?)", r"\1p:", xml(project=ONE_DEPENDENCY))) == [("g:a", "1", "runtime")]


@pytest.mark.parametrize("activation", [xml(activeByDefault="true"), xml(property=xml(name="!old"))])
def test_each_profile_has_its_own_properties_and_the_usual_one_serves_the_project(activation):
    profiles = [
        xml(id="usual", activation=activation, properties=xml(s="2.13")),
        xml(id="old", properties=xml(s="2.11"), dependencies=dependency("old_${s}")),
    ]
    text = xml(
        properties=xml(s="2.12"),
        dependencies=dependency("core_${s}"),
        profiles="".join(xml(profile=profile) for profile in profiles),
    )
    assert [row.package for row in read("pom.xml", xml(project=text))] == ["g:core_2.13", "g:old_2.11"]


def test_a_managed_version_and_scope_fill_what_a_dependency_leaves_out():
    managed = dependency("${n}", version="1", scope="test") + dependency(
        "b", version="2", scope="test", type="jar"
    )
    used = (
        dependency("a")
        + dependency("b", scope="compile")
        + dependency("b", classifier="tests")
        + dependency("c")
    )
    text = xml(
        properties=xml(n="a"),
        dependencyManagement=xml(dependencies=managed),
        dependencies=used + dependency("c", version="3", optional="TRUE"),
        profiles=xml(profile=xml(dependencies=dependency("a", version="4"))),
    )
    assert [row for row in read("pom.xml", xml(project=text)) if row.scope != "managed"] == [
        ("g:a", "1", "development"),
        ("g:b", "2", "runtime"),
        ("g:b", None, "runtime"),
        ("g:c", "3", "optional"),
        ("g:a", "4", "development"),
    ]


def coordinates(name, version="1"):
    return xml(groupId="g", artifactId=name, version=version)


USES_CORE = xml(dependencies=dependency("core_${s}"))
TOP = coordinates("top") + xml(
    properties=xml(s="2.13", v="5"),
    dependencyManagement=xml(dependencies=dependency("core_${s}", version="${v}", scope="test")),
    profiles=xml(profile=xml(id="p", properties=xml(v="9"))),
)
MIDDLE = xml(parent=coordinates("top"), artifactId="middle", properties=xml(v="6"))
PARENTS = {"elsewhere/pom.xml": xml(project=TOP), "pom.xml": xml(project=MIDDLE)}


def read_module(parent, body):
    return read("m/pom.xml", xml(project=xml(parent=parent) + body), PARENTS)


def test_a_module_inherits_from_the_parents_that_the_repository_holds():
    also_in_a_profile = xml(profiles=xml(profile=xml(id="p") + USES_CORE)) + USES_CORE
    assert read_module(coordinates("middle"), also_in_a_profile) == [("g:core_2.13", "6", "development")] * 2
    assert [row.requirement for row in read_module(coordinates("top"), also_in_a_profile)] == ["5", "9"]


def test_a_modules_own_management_replaces_its_parents():
    management = xml(dependencyManagement=xml(dependencies=dependency("core_${s}", version="7")))
    used, _managed = read_module(coordinates("middle"), USES_CORE + management)
    assert used == ("g:core_2.13", "7", "runtime")


def test_another_release_of_a_parent_is_not_the_one_in_the_repository():
    assert read_module(coordinates("middle", "0.9"), USES_CORE) == [("g:core_${s}", None, "runtime")]


def test_parents_in_a_circle_end():
    parent = xml(project=coordinates("middle") + xml(parent=coordinates("m")))
    module = xml(project=coordinates("m") + xml(parent=coordinates("middle")) + ONE_DEPENDENCY)
    assert read("m/pom.xml", module, {"pom.xml": parent}) == [("g:a", "1", "runtime")]
