//! A loopback listener that counts connections and can simulate an outage.

use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;

#[derive(Clone)]
pub struct Port {
    pub number: u16,
    connections: Arc<AtomicUsize>,
    down: Arc<AtomicBool>,
}

impl Port {
    /// Calls `serve` with each connection, on a separate thread.
    pub fn open(serve: impl Fn(TcpStream) + Clone + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let number = listener.local_addr().unwrap().port();
        let port = Self { number, connections: Arc::default(), down: Arc::default() };
        let (connections, down) = (port.connections.clone(), port.down.clone());
        thread::spawn(move || {
            for stream in listener.incoming().flatten().filter(|_| !down.load(SeqCst)) {
                connections.fetch_add(1, SeqCst);
                let serve = serve.clone();
                thread::spawn(move || serve(stream));
            }
        });
        port
    }

    /// Closes new connections immediately while `down` is true. The listener stays bound, so that
    /// no other test can bind the port.
    pub fn set_down(&self, down: bool) {
        self.down.store(down, SeqCst);
    }

    /// Returns the number of connections served since the last call.
    pub fn take_connections(&self) -> usize {
        self.connections.swap(0, SeqCst)
    }
}
