//! Carries one client's connection to the first target that accepts it.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;

use crate::Member;

/// Allows for one lost SYN, and leaves time for other targets within a client's 10 s TLS handshake.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// Watches are idle for minutes; these settings find a dead peer in about half a minute.
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(15)).with_interval(Duration::from_secs(5)).with_retries(3);

/// Tries the candidates in order, then copies bytes both ways until the connection ends.
pub(crate) async fn relay(mut client: TcpStream, candidates: Vec<Arc<Member>>) {
    tune(&client);
    for member in candidates {
        let address = member.target.address;
        match member.until_removed(connect(address)).await {
            Some(Ok(mut server)) => {
                tune(&server);
                let copy = tokio::io::copy_bidirectional(&mut client, &mut server);
                if let Some(Err(error)) = member.until_removed(copy).await {
                    tracing::debug!(%address, %error, "connection broke");
                }
                return;
            }
            Some(Err(error)) => tracing::debug!(%address, %error, "cannot connect"),
            None => {}
        }
    }
    tracing::debug!("no target accepted the connection");
}

async fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await?
}

fn tune(stream: &TcpStream) {
    let tuned = stream.set_nodelay(true).and_then(|()| SockRef::from(stream).set_tcp_keepalive(&KEEPALIVE));
    if let Err(error) = tuned {
        tracing::debug!(%error, "cannot set socket options");
    }
}
