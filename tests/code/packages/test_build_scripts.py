import pytest

from tests.code.packages.declarations import read

SETUP_PY = '''\
"""Don't call setup(install_requires=["quoted"])."""
import os, sys
print "Python 2 # (", 0755
requires = ["replaced"]
requires = [
    "Flask_Login >= 0.6",  # why's that (
    "six",
]
if sys.version_info < (2, 7):  # old
    requires.append("argparse")
else: requires += ["six", "enum34; python_version < '3.4'"]
try:
    import ssl
except ImportError, error:
    requires.insert(0, "ssl"); requires[1] = "six"
extras = {"yaml": "PyYAML", ":os_name == 'nt'": ["colorama"]}
extras["all"] = [extras["yaml"], "rich"]
extras.setdefault("socks", []).append("PySocks")
more = dict(tests_require=("pytest",))
more["setup_requires"] = """
    cython  # fast
    wheel"""
if __name__ == "__main__":
    setuptools.setup(name=NAME, install_requires=requires + ["click"], extras_require=extras, **more)
'''
SETUP_CFG = """\
[flake8]
ignore = E1
[metadata]
description = 100% pure
[options]
install-requires =
    Flask_Login >= 0.6  # why
    # gone

    enum34; python_version < "3.4"
setup_requires = cython; wheel
tests_require: mock; python_version < "3"
[options.extras_require]
yaml = PyYAML
"""
GROOVY = """\
buildscript { dependencies { classpath 'g:plugin:1' } }
ext { fooVersion = '2.0' }
def pattern = ~/it's (/
/* dependencies { compile 'g:comment:1' } */
dependencies
{
    implementation "g:foo:$fooVersion", 'g:bar:1:sources@jar'  // "
    api group: 'g', name: 'named',
        version: fooVersion
    testImplementation("g:test:${elsewhere}") { exclude group: 'g', module: 'not' }
    compileOnly 'g:provided'; implementation project(':own')
    implementation fileTree(dir: 'libs', include: ['*.jar'])
    implementation platform('g:bom:3')
    if (old) { runtimeOnly 'g:old:1' }
    constraints { api 'g:pinned:4' }
}
task t { url 'https://example.org:80/a:b' }
"""
KOTLIN = """\
val fooVersion: String = "2.0"
dependencies {
    implementation(kotlin("stdlib"))
    api("g:foo:${fooVersion}") {
        because("a:b:c")
    }
    testImplementation(group = "g", name = "named", version = "1")
    "kapt"("g", "apart", fooVersion)
    add("api", "g:added:1")
}
dependencies.appendNode("scope", "compile")
dependencies.forEach { appendNode("scope", "compile") }
dependencies.add("api", "g:outside:1")
kotlin.sourceSets { val commonTest by getting { dependencies { api("g:shared:1") } } }
"""
SCRIPTS = {"setup.py": SETUP_PY, "setup.cfg": SETUP_CFG, "build.gradle": GROOVY, "build.gradle.kts": KOTLIN}
EXPECTED = {
    "setup.py": [
        ("flask-login", ">=0.6", "runtime"),
        ("six", None, "runtime"),
        ("argparse", None, "runtime"),
        ("enum34", None, "runtime"),
        ("ssl", None, "runtime"),
        ("click", None, "runtime"),
        ("pyyaml", None, "optional"),
        ("colorama", None, "runtime"),
        ("rich", None, "optional"),
        ("pysocks", None, "optional"),
        ("pytest", None, "development"),
        ("cython", None, "build"),
        ("wheel", None, "build"),
    ],
    "setup.cfg": [
        ("flask-login", ">=0.6", "runtime"),
        ("enum34", None, "runtime"),
        ("cython", None, "build"),
        ("wheel", None, "build"),
        ("mock", None, "development"),
        ("pyyaml", None, "optional"),
    ],
    "build.gradle": [
        ("g:plugin", "1", "build"),
        ("g:foo", "2.0", "runtime"),
        ("g:bar", "1", "runtime"),
        ("g:named", "2.0", "runtime"),
        ("g:test", "${elsewhere}", "development"),
        ("g:provided", None, "peer"),
        ("g:bom", "3", "managed"),
        ("g:old", "1", "runtime"),
        ("g:pinned", "4", "managed"),
    ],
    "build.gradle.kts": [
        ("org.jetbrains.kotlin:kotlin-stdlib", None, "runtime"),
        ("g:foo", "2.0", "runtime"),
        ("g:named", "1", "development"),
        ("g:apart", "2.0", "build"),
        ("g:added", "1", "runtime"),
        ("g:outside", "1", "runtime"),
        ("g:shared", "1", "development"),
    ],
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_each_script_however_it_was_saved(name):
    text = SCRIPTS[name]
    for saved in (text, "\ufeff" + text.replace("\n", "\r\n"), text.encode("utf-16"), text.rstrip()):
        assert read(name, saved) == EXPECTED[name]


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("setup.py", "\nsetup(install_requires=['a'] + open('r').readlines())", "line 2: install_requires"),
        ("setup.py", "setup(install_requires=['a', 'b>=' + VERSION])", "not a literal"),
        ("setup.py", "r = ['a']\nfor line in f: r.append(line)\nsetup(install_requires=r)", "'line' is not"),
        ("setup.py", "setup(install_requires=['a'], **config())", "the arguments of setup()"),
        ("setup.py", "setup(install_requires=['a'], extras_require=load())", "extras_require"),
        ("setup.py", "setup(install_requires=['a'])\nsetup(mode=0755)", "cannot be parsed"),
        ("build.gradle", "dependencies { api 'g:a:1'\n usual() }", "usual()"),
        ("build.gradle", "dependencies { api 'g:a:1'\n api libs.guava }", "api libs.guava"),
        ("build.gradle", "dependencies { api 'g:a:1'\n api 'g:b:' + version() }", "not a plain"),
    ],
)
def test_what_is_computed_is_reported_and_the_rest_counts(name, text, reason):
    entries = read(name, text)
    (problem,) = (entry for entry in entries if isinstance(entry, str))
    assert reason in problem
    assert len(entries) == 2


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("setup.py", "a = {" + "'k': a['k'], " * 1000 + "}\nsetup(extras_require=a)", "limit"),
        ("setup.py", "setup(install_requires=" + "[" * 5000 + "]" * 5000 + ")", "cannot be parsed"),
        ("setup.cfg", "[options]\nflask", "flask"),
        ("build.gradle", "{" * 5000, "limit"),
        ("build.gradle", "dependencies {\n api('g:a:1' }", "line 2"),
    ],
    ids=range(5),
)
def test_a_script_that_cannot_be_read_says_why(name, text, reason):
    (problem,) = read(name, text)
    assert reason in problem
