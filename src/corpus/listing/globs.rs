//! Finds the paths that a glob matches.
//!
//! The `glob` crate is used only to match single names. Its own directory walk follows symlink
//! loops, and panics on a name that is not UTF-8.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::bookkeeping;
use crate::corpus::inputs::Identity;
use crate::error::{Error, Result, refused};
use crate::sys::interrupt::{self, STRETCH};

/// What one component of a glob matches.
enum Matcher<'a> {
    Literal(&'a OsStr),
    Name(Pattern),
    /// `**`: any number of folders.
    AnyDepth,
}

pub(super) fn is_glob(text: &OsStr) -> bool {
    text.as_encoded_bytes().iter().any(|byte| b"*?[".contains(byte))
}

/// The folder in which the search for `glob` starts.
pub(super) fn base_of(glob: &Path) -> PathBuf {
    glob.components().take_while(|component| !is_glob(component.as_os_str())).collect()
}

/// The matches in sorted order.
pub(super) fn matches(glob: &Path) -> Result<Vec<PathBuf>> {
    let matcher = |component| match component {
        Component::Normal(name) if name == "**" => Ok(Matcher::AnyDepth),
        Component::Normal(name) if is_glob(name) => {
            Pattern::new(&name.to_string_lossy()).map(Matcher::Name).map_err(|cause| {
                refused(format!("{glob:?} is neither a file nor a valid glob: {cause}"))
            })
        }
        other => Ok(Matcher::Literal(other.as_os_str())),
    };
    let matchers = glob.components().map(matcher).collect::<Result<Vec<_>>>()?;
    let mut search = Search::default();
    search.visit(PathBuf::new(), &matchers)?;
    search.found.sort();
    search.found.dedup();
    Ok(search.found)
}

#[derive(Default)]
struct Search {
    found: Vec<PathBuf>,
    /// Each folder that a `**` has entered, with the number of matchers after that `**`. No pair is
    /// visited twice, which stops symlink loops.
    entered: HashSet<(Identity, usize)>,
}

impl Search {
    fn visit(&mut self, path: PathBuf, matchers: &[Matcher<'_>]) -> Result<()> {
        const HIDING: MatchOptions = MatchOptions {
            case_sensitive: true,
            require_literal_separator: true,
            require_literal_leading_dot: true,
        };
        interrupt::poll(STRETCH)?;
        match matchers {
            // A final `**` needs no search, because the caller reads a matching folder recursively.
            [] | [Matcher::AnyDepth] => match or_here(&path).symlink_metadata() {
                Ok(_) => self.found.push(or_here(&path).to_owned()),
                Err(cause) if leads_nowhere(&cause) => {}
                Err(cause) => return Err(Error::Io(cause).in_file(&path)),
            },
            [Matcher::Literal(name), rest @ ..] => self.visit(path.join(name), rest)?,
            [Matcher::Name(pattern), rest @ ..] => {
                for name in names_if_folder(&path)? {
                    if pattern.matches_with(&name.to_string_lossy(), HIDING)
                        && (rest.is_empty() || !bookkeeping::claims_folder(&name))
                    {
                        self.visit(path.join(name), rest)?;
                    }
                }
            }
            [Matcher::AnyDepth, rest @ ..] => {
                let identity = Identity::of_path(or_here(&path));
                if identity.is_some_and(|folder| !self.entered.insert((folder, rest.len()))) {
                    return Ok(());
                }
                self.visit(path.clone(), rest)?;
                for name in names_if_folder(&path)? {
                    if !is_hidden(&name) && !bookkeeping::claims_folder(&name) {
                        self.visit(path.join(name), matchers)?;
                    }
                }
            }
        }
        Ok(())
    }
}

pub(super) fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

/// The names in a folder, in sorted order.
pub(super) fn names_in(folder: &Path) -> io::Result<Vec<OsString>> {
    let names = folder.read_dir()?.map(|entry| Ok(entry?.file_name()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

/// The names in `path`, or none if it is not a folder. A folder that cannot be listed is an error,
/// because it may hold matches.
fn names_if_folder(path: &Path) -> Result<Vec<OsString>> {
    match names_in(or_here(path)) {
        Err(cause) if leads_nowhere(&cause) => Ok(Vec::new()),
        listed => listed.map_err(|cause| Error::Io(cause).in_file(or_here(path))),
    }
}

fn leads_nowhere(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn or_here(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}
