//! The start and the end of a log, however long it is.

use std::collections::VecDeque;
use std::fmt;

const GAP: &str = "[peerbench has left out ";

pub(crate) struct Excerpt {
    /// For each of the two.
    most_bytes: usize,
    head: String,
    left_out: u64,
    tail: VecDeque<String>,
    tail_bytes: usize,
}

impl Excerpt {
    pub fn new(most_bytes: usize) -> Self {
        Self { most_bytes, head: String::new(), left_out: 0, tail: VecDeque::new(), tail_bytes: 0 }
    }

    pub fn add(&mut self, lines: &str) {
        for line in lines.split_inclusive('\n') {
            if self.head.len() < self.most_bytes {
                self.head += line;
                continue;
            }
            while self.tail_bytes > self.most_bytes
                && let Some(oldest) = self.tail.pop_front()
            {
                self.tail_bytes -= oldest.len();
                self.left_out += 1;
            }
            self.tail_bytes += line.len();
            self.tail.push_back(line.into());
        }
    }

    /// The newest first, back to where any were left out, also by an excerpt that was added to this one.
    pub fn last_lines(&self) -> impl Iterator<Item = &str> {
        let head = self.head.lines().rev().filter(|_| self.left_out == 0);
        self.tail
            .iter()
            .rev()
            .map(|line| line.trim_end())
            .chain(head)
            .take_while(|line| !line.starts_with(GAP))
    }

    pub fn take(&mut self) -> String {
        std::mem::replace(self, Self::new(self.most_bytes)).to_string()
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.head)?;
        if self.left_out > 0 {
            writeln!(f, "{GAP}{} lines]", self.left_out)?;
        }
        self.tail.iter().try_for_each(|line| f.write_str(line))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_middle_of_a_long_log_is_left_out_and_counted() {
        let mut excerpt = Excerpt::new(4);
        (0..10).for_each(|number| excerpt.add(&format!("{number}\n")));
        let mut longer = Excerpt::new(100);
        longer.add(&excerpt.to_string());
        assert!([&excerpt, &longer].iter().all(|it| it.last_lines().eq(["9", "8", "7"])));
        assert_eq!(excerpt.take(), "0\n1\n[peerbench has left out 5 lines]\n7\n8\n9\n");
        assert_eq!(excerpt.take(), "");
    }
}
