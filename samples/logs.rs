// what: Counts the requests in a web server's log, by user and by page. It is slower than it should be.
// build: rustc --edition 2021 -O -g {src} -o {out}

use std::collections::HashMap;
use std::fmt::Write;

#[derive(Default)]
struct Statistics {
    users: Vec<(String, u32)>,
    pages: HashMap<String, u64>,
}

impl Statistics {
    fn note_user(&mut self, name: &str) {
        match self.users.iter().position(|user| user.0 == name) {
            Some(index) => self.users[index].1 += 1,
            None => self.users.push((name.to_owned(), 1)),
        }
    }

    fn note_page(&mut self, page: &str, bytes: u64) {
        *self.pages.entry(page.to_owned()).or_default() += bytes;
    }
}

fn parse(line: &str) -> Option<(&str, &str, u64)> {
    let mut words = line.split(' ');
    Some((words.next()?, words.next()?, words.next()?.parse().ok()?))
}

fn made_up_log(lines: u64) -> String {
    let mut log = String::new();
    for line in 0..lines {
        let (user, page) = (line * 7919 % 600, line * 104_729 % 5000);
        writeln!(log, "user{user:03} /page/{page} {}", line % 9000).unwrap();
    }
    log
}

fn main() {
    let mut statistics = Statistics::default();
    for (user, page, bytes) in made_up_log(600_000).lines().filter_map(parse) {
        statistics.note_user(user);
        statistics.note_page(page, bytes);
    }
    let (users, pages) = (statistics.users.len(), statistics.pages.len());
    println!("{users} users, {pages} pages");
}
