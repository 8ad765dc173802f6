//! Exit codes, and which stream gets what.

use std::fs::File;

use crate::{NAME, sandbox, sandbox_with_manifest};

#[test]
fn success_is_0_and_goes_to_stdout() {
    let sandbox = sandbox();
    for (command, text) in [("version", env!("CARGO_PKG_VERSION")), ("--help", "Usage:")] {
        assert_eq!(sandbox.kedger(command).ok().prints(text).stderr, "");
    }
}

#[test]
fn an_error_is_1_and_goes_to_stderr() {
    let sandbox = sandbox();
    for (command, cause) in [
        ("frobnicate", "frobnicate"),
        ("get clusters -o xml", "xml"),
        ("get clusters", "no clusters found"),
        ("create -f missing.yaml", "missing.yaml"),
        ("create cluster a.k8s.local", "--cloud"),
        ("update cluster", "no cluster is named"),
        ("validate cluster a.k8s.local", "not found"),
        ("validate cluster a.k8s.local --wait soon", "soon"),
    ] {
        assert_eq!(sandbox.kedger(command).exits(1).says("error").says(cause).stdout, "");
    }
}

#[test]
fn a_failed_validation_is_2_and_goes_to_stdout() {
    let sandbox = sandbox_with_manifest();
    let cluster = sandbox.cluster(NAME);
    cluster.kedger("validate cluster").exits(2).prints("[not-applied]").prints("Validation Failed");
    cluster.kedger("validate cluster -o yaml").exits(2).prints("id: not-applied");
    assert_eq!(cluster.kedger("validate cluster -o json").exits(2).json()["failures"][0]["id"], "not-applied");
}

#[test]
fn a_reader_that_has_left_is_no_error() {
    let sandbox = sandbox_with_manifest();
    for command in ["--help", "version", "get all -o yaml", "update cluster"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        sandbox.cluster(NAME).kedger(command).stdout(writer).ok();
    }
}

#[test]
fn output_that_cannot_be_written_is_an_error() {
    let full = File::options().write(true).open("/dev/full").unwrap();
    sandbox().kedger("version").stdout(full).exits(1).says("cannot write the output");
}
