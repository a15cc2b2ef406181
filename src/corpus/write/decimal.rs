//! Writes ids as decimal text.

use std::io::{self, Write};

/// Writes `ids` with `separator` between them. If `continues` is true, they extend an earlier list,
/// so a separator also goes before the first one.
pub fn write_decimal(
    out: &mut impl Write,
    ids: &[u32],
    separator: u8,
    mut continues: bool,
) -> io::Result<()> {
    let mut digits = itoa::Buffer::new();
    for &id in ids {
        if std::mem::replace(&mut continues, true) {
            out.write_all(&[separator])?;
        }
        out.write_all(digits.format(id).as_bytes())?;
    }
    Ok(())
}
