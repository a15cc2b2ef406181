//! Reads the schemas of a job's first inputs, which decide the types of the kept fields.

use arrow_schema::Schema;

use super::file::ParquetFile;
use crate::corpus::inputs::Input;
use crate::corpus::inputs::open::OpenInput;
use crate::corpus::read::source::{Shape, Source};
use crate::corpus::setup::Setup;
use crate::error::Result;

/// If a column has only nulls in the first input, up to this many inputs are searched for its type.
const SEARCHED_INPUTS: usize = 64;

/// Reads the inputs' schemas lazily, and stops at the first input that is not Parquet.
pub(crate) fn leading_schemas(setup: &Setup) -> impl Iterator<Item = Result<Schema>> {
    let found = setup.inputs.iter().take(SEARCHED_INPUTS).map(|input| {
        let file = input.open()?;
        let found = look(setup, input, &file);
        file.check(input).map(|()| found)
    });
    let parquet_files = found.take_while(|found| !matches!(found, Ok(InputKind::OtherFormat)));
    parquet_files.filter_map(|found| match found {
        Ok(InputKind::Schema(schema)) => Some(Ok(schema)),
        Ok(_) => None,
        Err(failure) => Some(Err(failure)),
    })
}

enum InputKind {
    Schema(Schema),
    OtherFormat,
    /// The file is damaged. It is ignored here, and the job reports it when it reads the file.
    Damage,
}

fn look(setup: &Setup, input: &Input, file: &OpenInput) -> InputKind {
    match Source::open(input, Some(file), &setup.options, &Default::default()) {
        Ok(source) if source.shape != Shape::Parquet => InputKind::OtherFormat,
        Ok(_) => ParquetFile::new(file, &setup.options.keep)
            .map_or(InputKind::Damage, |file| InputKind::Schema((**file.schema()).clone())),
        Err(_) => InputKind::Damage,
    }
}
