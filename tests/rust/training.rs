//! Training, extending and exporting through the public API.

use std::ops::ControlFlow;

use corebpe::corpus::{Job, Options};
use corebpe::{CoreBPE, Error, ExportOptions, SpecialPolicy, Trainer};

use crate::{data, message, random_text};

fn texts(count: usize) -> Vec<String> {
    let random = &mut fastrand::Rng::with_seed(0);
    (0..count).map(|_| random_text(random, 400)).collect()
}

#[test]
fn threads_and_jobs_may_feed_one_trainer() {
    let (texts, folder) = (texts(300), tempfile::tempdir().unwrap());
    let new = || Trainer::new(500, "cl100k", &["<|endoftext|>"]).unwrap();
    let alone = new().threads(1);
    alone.feed(&texts).unwrap();

    let shared = new();
    std::fs::write(folder.path().join("a.txt"), &texts[0]).unwrap();
    let job = Job::new(shared.base(), &[folder.path()], Options::default()).unwrap();
    std::thread::scope(|scope| {
        for share in texts[1..].chunks(100) {
            scope.spawn(|| shared.feed(share.iter()).unwrap());
        }
        assert_eq!(job.feed(&shared).unwrap().documents, 1);
    });
    assert_eq!(shared.finish().unwrap().bpe, alone.finish().unwrap().bpe);
}

#[test]
fn a_watcher_can_stop_the_learning() {
    let random = &mut fastrand::Rng::with_seed(0);
    let trainer = Trainer::new(1_000_000, "gpt2", &[]).unwrap();
    trainer.feed([String::from_iter((0..3_000_000).map(|_| random.lowercase()))]).unwrap();
    let stopped = trainer.finish_with(|progress| match progress.learned {
        0 => ControlFlow::Continue(()),
        _ => ControlFlow::Break(()),
    });
    assert!(matches!(stopped, Err(Error::Interrupted)));
}

#[test]
fn an_extension_is_the_same_after_an_export() {
    let (old, texts) = (CoreBPE::from_name("gpt2").unwrap(), texts(20));
    let trainer = Trainer::extending(&old.with_tokens(&["<|tool|>"], true).unwrap(), 5).unwrap();
    trainer.feed(&texts).unwrap();
    let new = trainer.finish().unwrap().bpe;
    assert_eq!(new.old_ids(&old).unwrap().len(), 6);

    let folder = tempfile::tempdir().unwrap();
    new.export(&folder, ExportOptions::default()).unwrap();
    assert!(message(old.export(&folder, ExportOptions::default())).contains("here already"));
    let text = texts.join("<|tool|>");
    let ids = |bpe: &CoreBPE| bpe.encode(&text, &SpecialPolicy::ALLOW).unwrap();
    assert_eq!(ids(&CoreBPE::from_file(&folder).unwrap()), ids(&new));
}

#[test]
fn version_4_is_written_as_it_was() {
    let stored = std::fs::read(data("v4/verbatim.corebpe")).unwrap();
    assert_eq!(stored[8], 4);
    assert!(CoreBPE::from_bytes(&stored).unwrap().to_bytes() == stored);
}
