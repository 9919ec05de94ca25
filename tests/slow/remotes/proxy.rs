//! An HTTP and SOCKS5 proxy on loopback, which forwards every connection to one loopback port.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::thread;

use crate::remotes::port::Port;

const SOCKS_VERSION: u8 = 5;

pub fn start_proxy(target_port: u16) -> Port {
    Port::open(move |client| {
        let _ = forward_connection(client, target_port);
    })
}

fn forward_connection(mut client: TcpStream, target_port: u16) -> io::Result<()> {
    let mut greeting = read_bytes(&mut client, 2)?;
    if greeting[0] == SOCKS_VERSION {
        read_bytes(&mut client, greeting[1].into())?;
        client.write_all(&[SOCKS_VERSION, 0])?;
        // The request has 4 bytes of header, an IPv4 address and a port.
        let request = read_bytes(&mut client, 10)?;
        assert_eq!(request[8..], target_port.to_be_bytes());
        client.write_all(&[SOCKS_VERSION, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    } else {
        while !greeting.ends_with(b"\r\n\r\n") {
            greeting.extend(read_bytes(&mut client, 1)?);
        }
        assert!(greeting.starts_with(format!("CONNECT 127.0.0.1:{target_port} ").as_bytes()));
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    }
    let server = TcpStream::connect(("127.0.0.1", target_port))?;
    let copy_stream = |mut source: &TcpStream, mut sink: &TcpStream| {
        let _ = io::copy(&mut source, &mut sink);
        let _ = sink.shutdown(Shutdown::Write);
    };
    thread::scope(|scope| {
        scope.spawn(|| copy_stream(&client, &server));
        copy_stream(&server, &client);
    });
    Ok(())
}

fn read_bytes(stream: &mut TcpStream, byte_count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; byte_count];
    stream.read_exact(&mut bytes).map(|()| bytes)
}
