//! Adds up what a corpus or a data set of conversations will train, and shows it: as JSON, as a table
//! for a terminal, or as a page.

mod auditor;
mod figures;
mod findings;
mod html;
mod lengths;
mod page;
mod rows;
mod shown;
mod stats;
mod table;

pub use auditor::{Auditor, Displayed};
pub(crate) use figures::{Figures, figures_of};
pub(crate) use findings::Place;
pub(crate) use page::page;
pub(crate) use shown::Shown;
pub(crate) use stats::{Measured, Stats, TextSize};
pub(crate) use table::table;
