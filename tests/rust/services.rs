//! What a long-running program needs: names, the causes of errors, and stopping a call.

use std::error::Error as _;
use std::io;

use corebpe::{CoreBPE, Error, Located};

use crate::{data, message};

#[test]
fn a_name_is_resolved_alike_everywhere() {
    for (name, encoding) in [("gpt-4o", "o200k_base"), ("ft:gpt-4:me:x", "cl100k_base")] {
        let bpe = CoreBPE::from_name(encoding).unwrap();
        assert_eq!(CoreBPE::from_name(name).unwrap(), bpe);
        assert_eq!(Located::find(name).unwrap().load().unwrap(), bpe);
    }
    let folder = data("v3/model");
    assert_eq!(
        Located::find(&folder).unwrap().load().unwrap(),
        CoreBPE::from_file(folder).unwrap()
    );
    assert!(message(Located::find("o200k")).contains("did you mean o200k_base"));
}

#[test]
fn the_sources_of_an_error_lead_to_its_cause() {
    let error = CoreBPE::from_file(data("nowhere.json")).unwrap_err();
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    let cause = causes.find_map(|cause| cause.downcast_ref::<io::Error>());
    assert_eq!(cause.map(io::Error::kind), Some(io::ErrorKind::NotFound));
}

#[test]
fn a_call_stops_when_its_caller_says_so() {
    let (bpe, text) = (CoreBPE::from_name("gpt2").unwrap(), "word ".repeat(100_000));
    let long = || (0..100_000).try_for_each(|_| bpe.encode_ordinary(&text).map(drop));
    assert!(matches!(corebpe::interruptible(&|| true, long), Err(Error::Interrupted)));
}
