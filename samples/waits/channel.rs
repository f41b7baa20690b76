// what: One thread waits on a channel, and another sends.
// build: rustc -g {src} -o {out}
use std::sync::mpsc::{Receiver, Sender, channel};
use std::{fs, thread, time::Duration};

fn await_message(from: Receiver<u8>) -> u8 {
    from.recv().unwrap()
}

fn send_message(to: Sender<u8>) {
    to.send(7).unwrap();
}

fn main() {
    let (to, from) = channel();
    let sender = thread::spawn(|| {
        // The state is S on the way to sleep too. `syscall` names futex only once that is over.
        let read = |name| fs::read_to_string(format!("/proc/self/{name}")).unwrap();
        while !(read("stat").contains(") S ") && read("syscall").starts_with("202 ")) {
            thread::sleep(Duration::from_millis(2));
        }
        send_message(to);
    });
    println!("{}", await_message(from));
    sender.join().unwrap();
}
