//! Keys and store addresses.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path};

use kedger_store::{Key, Location, Store};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::key;

#[test]
fn keys_refuse_what_could_escape_or_hide() {
    for text in ["", "/a", "a/", "a//b", ".", "..", "a/../b", "a/.b", "a\nb", "a\0", &"x".repeat(256)] {
        assert!(Key::new(text).is_err(), "{text:?}");
        assert!(key("c").join(text).is_err(), "{text:?}");
    }
    assert_eq!(key("c").join("d/e.json").unwrap().name(), "e.json");
    assert_eq!(key("c").name(), "c");
}

#[test]
fn addresses_are_read_as_written() {
    let file = |path: &str| Location::File(path.into());
    let s3 = |prefix: &str, region: Option<&str>| Location::S3 {
        bucket: "b".into(),
        prefix: prefix.into(),
        region: region.map(Into::into),
    };
    let cases = [
        ("file:///a%20b/c#d?e", file("/a b/c#d?e")),
        ("/a%20b://c", file("/a%20b://c")),
        ("state", Location::File(std::env::current_dir().unwrap().join("state"))),
        ("s3://b/", s3("", None)),
        ("S3://b/p/q%3F/?region=eu-west-1", s3("p/q?", Some("eu-west-1"))),
    ];
    for (text, expected) in cases {
        assert_eq!(text.parse::<Location>().unwrap(), expected);
        assert_eq!(expected.to_string().parse::<Location>().unwrap(), expected);
    }
}

#[test]
fn bad_addresses_say_why() {
    let cases = [
        ("", "empty"),
        ("gs://b", "gs:// stores are not supported"),
        ("file://state", "three slashes"),
        ("s3:/b", "two slashes"),
        ("s3://", "bucket name"),
        ("s3://b/../c", "starts with a dot"),
        ("s3://b?region=r&profile=p", "only region"),
    ];
    for (text, expected) in cases {
        let error = text.parse::<Location>().unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_folder_survives_its_url(text in "[ %#?a2f0:/\\\\é]{0,12}", bytes in prop::collection::vec(1u8.., 0..8)) {
        let folder = Path::new("/").join(text).join(OsString::from_vec(bytes));
        prop_assert_eq!(Store::file(&folder).url().parse::<Location>().unwrap(), Location::File(folder));
    }

    #[test]
    fn no_key_leaves_the_store(text in "[ab./]{0,6}") {
        if let Ok(key) = Key::new(&text) {
            prop_assert!(Path::new(key.as_str()).components().all(|part| matches!(part, Component::Normal(_))));
        }
    }
}
