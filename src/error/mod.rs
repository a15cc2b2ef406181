//! The crate's one error type. Every message says what went wrong and where. If there is a fix, the
//! message gives that too.

pub(crate) mod naming;

use std::path::{Path, PathBuf};
use std::{fmt, io};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a tokenizer could not be built, or why a call failed.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// No bundled encoding has this name.
    UnknownEncoding {
        /// The name that was asked for.
        name: String,
        /// What to ask for instead.
        advice: String,
    },
    /// A vocabulary is damaged or inconsistent, or it exceeds a limit.
    InvalidVocabulary(String),
    /// A tokenizer uses a feature that corebpe cannot reproduce exactly, or it was saved in a newer
    /// format.
    Unsupported(String),
    /// A split pattern does not compile, or the regex engine gave up on a text.
    Pattern(String),
    /// An argument or an option has a value that cannot be used.
    InvalidArgument(String),
    /// The text contains a special token that the call's policy refuses.
    RefusedSpecial {
        /// The special token's text.
        token: String,
    },
    /// The text contains a byte for which the vocabulary has no token.
    MissingByte(u8),
    /// An id is not in the vocabulary.
    UnknownId {
        /// The id.
        id: u32,
        /// Its index in the list of ids that was passed in.
        position: usize,
    },
    /// The ids decode to bytes that are not valid UTF-8.
    InvalidUtf8 {
        /// The index of the id in which the bad bytes start.
        position: usize,
    },
    /// Part of a corpus or of a shard cannot be read.
    BadRecord(String),
    /// An output folder contains files that conflict with this job, or another job is using it.
    Conflict(String),
    /// The caller's interrupt check asked to stop.
    Interrupted,
    /// There is not enough memory for the result.
    OutOfMemory,
    /// Reading or writing failed.
    Io(io::Error),
    /// One item of a batch failed.
    InItem {
        /// The item's index in the batch.
        index: usize,
        /// What went wrong with it.
        cause: Box<Error>,
    },
    /// Something went wrong with a file.
    InFile {
        /// The file.
        path: PathBuf,
        /// What went wrong with it.
        cause: Box<Error>,
    },
}

impl Error {
    /// The underlying error, without the [`Error::InFile`] and [`Error::InItem`] wrappers that say
    /// where it happened.
    pub fn root_cause(&self) -> &Error {
        match self {
            Self::InItem { cause, .. } | Self::InFile { cause, .. } => cause.root_cause(),
            other => other,
        }
    }

    /// Adds context to an I/O error. The message reads `{failed}: {cause}; {remedy}`, where
    /// `failed` says what could not be done.
    #[cfg(feature = "corpus")]
    pub(crate) fn explained(failed: &'static str, cause: io::Error, remedy: String) -> Self {
        Self::Io(io::Error::new(cause.kind(), Explained { failed, cause, remedy }))
    }

    /// A refusal with the message that `reword` makes of this one. Ctrl-C and a lack of memory are
    /// no fault of the input, so they stay as they are.
    #[cfg(feature = "chat")]
    pub(crate) fn reworded(self, reword: impl FnOnce(Self) -> String) -> Self {
        match self {
            Self::Interrupted | Self::OutOfMemory => self,
            cause => refused(reword(cause)),
        }
    }

    pub(crate) fn in_item(self, index: usize) -> Self {
        match self {
            Self::Interrupted | Self::OutOfMemory => self,
            cause => Self::InItem { index, cause: Box::new(cause) },
        }
    }

    /// This error, as one that happened in the file `path`. One that names a file stays as it is.
    #[must_use]
    pub fn in_file(self, path: &Path) -> Self {
        match self {
            Self::Interrupted | Self::InFile { .. } => self,
            cause => Self::InFile { path: path.to_owned(), cause: Box::new(cause) },
        }
    }
}

/// An I/O error with context. It keeps the original error as its `source`, so that callers can
/// still get the operating system's error code.
#[cfg(feature = "corpus")]
#[derive(Debug)]
struct Explained {
    failed: &'static str,
    cause: io::Error,
    remedy: String,
}

#[cfg(feature = "corpus")]
impl fmt::Display for Explained {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}; {}", self.failed, self.cause, self.remedy)
    }
}

#[cfg(feature = "corpus")]
impl std::error::Error for Explained {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.cause)
    }
}

/// Shorthand for [`Error::InvalidVocabulary`], the most common error in the vocabulary readers.
pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::InvalidVocabulary(message.into())
}

/// Shorthand for [`Error::InvalidArgument`].
pub(crate) fn refused(message: impl Into<String>) -> Error {
    Error::InvalidArgument(message.into())
}

/// `None` if `result` failed because of its input. Another try might not meet the errors that remain.
#[cfg(feature = "chat")]
pub(crate) fn unless_refused<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(failure @ (Error::Interrupted | Error::OutOfMemory)) => Err(failure),
        other => Ok(other.ok()),
    }
}

/// The start of some input, quoted and escaped so that it is safe to print.
pub fn excerpt(bytes: &[u8]) -> String {
    const SHOWN: usize = 40;
    let shown = &bytes[..bytes.len().min(SHOWN)];
    let more = if bytes.len() > SHOWN { "..." } else { "" };
    // A character may reach past the cut, by three bytes at most.
    let text =
        bytes[..bytes.len().min(SHOWN + 3)].utf8_chunks().next().map_or("", |run| run.valid());
    if text.len() >= shown.len() {
        format!("{:?}{more}", &text[..text.floor_char_boundary(SHOWN)])
    } else {
        format!("b\"{}\"{more}", shown.escape_ascii())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownEncoding { name, advice } => {
                write!(f, "unknown encoding {name:?}; {advice}")
            }
            Self::InvalidVocabulary(message)
            | Self::Unsupported(message)
            | Self::Pattern(message)
            | Self::BadRecord(message)
            | Self::Conflict(message)
            | Self::InvalidArgument(message) => f.write_str(message),
            Self::RefusedSpecial { token } => write!(
                f,
                "the text holds the special token {token:?}, which this call refuses; \
                 allow it to get its id, or have it treated as ordinary text"
            ),
            Self::MissingByte(byte) => write!(
                f,
                "the text holds the byte {byte:#04x}, for which the vocabulary has no token; \
                 give every single byte a rank, or the model an unknown token"
            ),
            Self::UnknownId { id, position } => write!(
                f,
                "id {id} at position {position} is not in the vocabulary; \
                 decode with the encoding that made the ids, or skip unknown ones"
            ),
            Self::InvalidUtf8 { position } => write!(
                f,
                "the ids do not decode to UTF-8 from position {position}, as happens when they \
                 are cut inside a character; use decode_bytes to get the bytes as they are"
            ),
            Self::Interrupted => f.write_str("interrupted"),
            Self::OutOfMemory => {
                f.write_str("there is not enough memory for the result; pass less at a time")
            }
            Self::Io(cause) => cause.fmt(f),
            Self::InItem { index, cause } => write!(f, "item {index} of the batch: {cause}"),
            Self::InFile { path, cause } => write!(f, "{}: {cause}", path.display()),
        }
    }
}

/// Each message is whole by itself, so it includes that of its source.
impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Io(cause) => Some(cause),
            Self::InItem { cause, .. } | Self::InFile { cause, .. } => Some(&**cause),
            _ => None,
        }
    }
}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}
