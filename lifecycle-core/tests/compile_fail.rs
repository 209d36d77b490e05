//! What must not compile, and the messages that say why.
//!
//! This test is here, not at the workspace's root, because trybuild builds every dev-dependency.
//! After changing a message, run it with `TRYBUILD=overwrite` and read the difference.

#[test]
fn mistakes_are_refused_with_advice() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("tests/ui/*.rs");
    #[cfg(not(feature = "json"))]
    cases.compile_fail("tests/ui/without_json/*.rs");
}
