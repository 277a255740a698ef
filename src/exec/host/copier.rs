//! Turns the lines that were put aside during a run into those of its trace, once its sites and loops are known.

use std::io::{self, Write};

use super::loops::{Fold, Readiness};
use crate::base::units::NS_PER_SECOND;

pub(super) struct Copier<'c> {
    /// The number that each site has got.
    pub(super) numbers: &'c [Option<u32>],
    /// By rank.
    pub(super) folds: &'c [&'c [Fold]],
    pub(super) readiness: &'c Readiness,
}

impl Copier<'_> {
    pub(super) fn copy(&self, line: &str, out: &mut impl Write) -> io::Result<()> {
        let (numbers, fields) = line.split_once(" {").ok_or(io::ErrorKind::InvalidData)?;
        let numbers = Vec::from_iter(numbers.split(' ').flat_map(str::parse::<u32>));
        let [rank, index, place] = numbers.try_into().or(Err(io::ErrorKind::InvalidData))?;
        let site = self.numbers[place as usize].map_or(String::new(), |site| format!(r#""site":{site},"#));
        let folds = self.folds[rank as usize];
        match folds.get(folds.partition_point(|fold| fold.last < index)) {
            Some(fold) if index == fold.last => {
                let start = format!(r#"{{{site}"rank":{rank},"op""#);
                let [work, late] = [fold.work, self.readiness.lateness(rank, fold)].map(|ns| ns / NS_PER_SECOND);
                if work > 0.0 {
                    writeln!(out, r#"{start}:"compute","seconds":{work},"polls":{}}}"#, fold.failures)?;
                }
                writeln!(out, "{{{site}{fields}")?;
                if late > 0.0 {
                    writeln!(out, r#"{{"rank":{rank},"op":"sleep","seconds":{late}}}"#)?;
                }
                Ok(())
            }
            Some(fold) if index > fold.first => Ok(()),
            _ => writeln!(out, "{{{site}{fields}"),
        }
    }
}
