//! Tables in text.

use std::fmt;

/// Writes a table of names and figures after a blank line, or nothing if there are no rows.
pub(super) fn table<'h>(
    out: &mut fmt::Formatter<'_>,
    heading: impl IntoIterator<Item = &'h str>,
    rows: impl Iterator<Item = Vec<String>>,
) -> fmt::Result {
    let mut rows: Vec<Vec<String>> = rows.collect();
    rows.iter_mut().for_each(|row| row[0].insert_str(0, "  "));
    write(out, heading.into_iter().collect(), rows, 0)
}

/// As [`table`], with the names last. That suits long ones, such as those of sites.
pub(super) fn listing<'h>(
    out: &mut fmt::Formatter<'_>,
    heading: impl IntoIterator<Item = &'h str>,
    rows: impl Iterator<Item = Vec<String>>,
) -> fmt::Result {
    let heading = Vec::from_iter(heading);
    let names = heading.len() - 1;
    write(out, heading, rows.collect(), names)
}

fn write(out: &mut fmt::Formatter<'_>, heading: Vec<&str>, mut rows: Vec<Vec<String>>, names: usize) -> fmt::Result {
    if rows.is_empty() {
        return Ok(());
    }
    rows.insert(0, heading.into_iter().map(str::to_owned).collect());
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    writeln!(out)?;
    for row in &rows {
        let cell = |(column, text): (usize, &String)| match column == names {
            true => format!("{text:<0$}", width(column)),
            false => format!("{text:>0$}", width(column)),
        };
        writeln!(out, "{}", Vec::from_iter(row.iter().enumerate().map(cell)).join("  ").trim_end())?;
    }
    Ok(())
}
