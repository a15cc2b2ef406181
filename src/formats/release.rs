//! Shards record the fingerprint of their tokenizer. A correction to a reader changes that, so
//! decoding old shards needs the old reading too.

/// Which corebpe's reading of a file is wanted.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Release {
    Current,
    /// 0.2.0 and before.
    Earlier,
}
