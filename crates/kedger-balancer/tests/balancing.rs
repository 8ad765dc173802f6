//! The balancer between real sockets on the loopback interface.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Duration;

use kedger_balancer::{Balancer, Target};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), work).await.expect("the deadline passed")
}

/// A port that refuses connections until it listens, and that no other test can take.
fn reserve() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

fn listen() -> (TcpListener, SocketAddr) {
    let (socket, address) = reserve();
    (socket.listen(128).unwrap(), address)
}

/// Sends its one-byte name, then echoes.
struct Server {
    target: Target,
    status: Arc<AtomicU16>,
}

fn server(name: u8, status: u16) -> Server {
    let (data, address) = listen();
    tokio::spawn(async move {
        loop {
            let (mut stream, _) = data.accept().await.unwrap();
            tokio::spawn(async move {
                stream.write_u8(name).await?;
                let (mut from, mut to) = stream.split();
                tokio::io::copy(&mut from, &mut to).await
            });
        }
    });
    let (checks, health) = listen();
    let status = Arc::new(AtomicU16::new(status));
    let current = Arc::clone(&status);
    tokio::spawn(async move {
        loop {
            let mut stream = BufReader::new(checks.accept().await.unwrap().0);
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await.unwrap_or(0) > 0 {}
            let known = head.starts_with("GET /readyz HTTP/1.1\r\n");
            let status = if known { current.load(Ordering::Relaxed) } else { 404 };
            let _ = stream.write_all(format!("HTTP/1.1 {status} X\r\n\r\n").as_bytes()).await;
        }
    });
    Server { target: Target { address, health }, status }
}

struct Front {
    balancer: Balancer,
    address: SocketAddr,
}

impl Front {
    fn start(targets: &[Target]) -> Self {
        let (listener, address) = listen();
        let balancer = Balancer::new();
        balancer.set_targets(targets.iter().copied().collect());
        let serving = balancer.clone();
        tokio::spawn(async move { serving.serve(listener).await });
        Self { balancer, address }
    }

    async fn until_healthy(&self, targets: &[Target]) {
        let mut wanted = targets.to_vec();
        wanted.sort();
        in_time(async {
            while self.balancer.healthy() != wanted {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        })
        .await;
    }

    async fn connect(&self) -> (u8, TcpStream) {
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        (in_time(stream.read_u8()).await.unwrap(), stream)
    }

    /// Who answered `count` connections, sorted.
    async fn answers(&self, count: usize) -> String {
        let mut names = Vec::new();
        for _ in 0..count {
            names.push(self.connect().await.0);
        }
        names.sort_unstable();
        String::from_utf8(names).unwrap()
    }
}

async fn echoes(stream: &mut TcpStream) -> bool {
    stream.write_u8(7).await.is_ok() && in_time(stream.read_u8()).await.is_ok_and(|byte| byte == 7)
}

#[tokio::test]
async fn healthy_targets_take_turns() {
    let [a, b, c] = [(b'a', 200), (b'b', 200), (b'c', 503)].map(|(name, status)| server(name, status));
    let front = Front::start(&[a.target, b.target, c.target]);
    front.until_healthy(&[a.target, b.target]).await;
    assert_eq!(front.answers(6).await, "aaabbb");
    c.status.store(200, Ordering::Relaxed);
    front.until_healthy(&[a.target, b.target, c.target]).await;
    assert_eq!(front.answers(6).await, "aabbcc");
}

#[tokio::test]
async fn with_none_healthy_all_are_tried() {
    let front = Front::start(&[server(b'a', 500).target, server(b'b', 500).target]);
    assert_eq!(front.answers(4).await, "aabb");
}

#[tokio::test]
async fn a_refused_connect_moves_on_even_to_an_unhealthy_target() {
    let (_closed, address) = reserve();
    let refusing = Target { address, ..server(b'x', 200).target };
    let front = Front::start(&[refusing, server(b'a', 500).target]);
    front.until_healthy(&[refusing]).await;
    assert_eq!(front.answers(3).await, "aaa");
}

#[tokio::test]
async fn a_connect_that_hangs_moves_on() {
    // Linux drops further SYNs once the accept queue is full.
    let (socket, address) = reserve();
    let _full = socket.listen(0).unwrap();
    let _queued = TcpStream::connect(address).await.unwrap();
    let hanging = Target { address, ..server(b'x', 200).target };
    let front = Front::start(&[hanging, server(b'a', 500).target]);
    front.until_healthy(&[hanging]).await;
    assert_eq!(front.answers(1).await, "a");
}

#[tokio::test]
async fn connections_outlive_health_but_not_removal() {
    let (a, b) = (server(b'a', 200), server(b'b', 200));
    let front = Front::start(&[a.target]);
    front.until_healthy(&[a.target]).await;
    let (_, mut to_a) = front.connect().await;

    front.balancer.set_targets([a.target, b.target].into());
    assert!(front.balancer.healthy().contains(&a.target));
    a.status.store(503, Ordering::Relaxed);
    front.until_healthy(&[b.target]).await;
    assert!(echoes(&mut to_a).await);
    let (_, mut to_b) = front.connect().await;

    front.balancer.set_targets([b.target].into());
    assert!(in_time(to_a.read_u8()).await.is_err());
    assert!(echoes(&mut to_b).await);
}

#[tokio::test]
async fn a_target_that_returns_is_checked_again() {
    let a = server(b'a', 200).target;
    let front = Front::start(&[a]);
    front.until_healthy(&[a]).await;
    front.balancer.set_targets([].into());
    front.balancer.set_targets([a].into());
    assert_eq!(front.balancer.healthy(), []);
    front.until_healthy(&[a]).await;
}

#[tokio::test]
async fn a_half_closed_client_still_gets_its_reply() {
    let (_, mut stream) = Front::start(&[server(b'a', 200).target]).connect().await;
    stream.write_all(b"last words").await.unwrap();
    stream.shutdown().await.unwrap();
    let mut reply = String::new();
    in_time(stream.read_to_string(&mut reply)).await.unwrap();
    assert_eq!(reply, "last words");
}

#[tokio::test]
async fn without_targets_a_client_is_not_left_waiting() {
    let mut stream = TcpStream::connect(Front::start(&[]).address).await.unwrap();
    assert!(in_time(stream.read_u8()).await.is_err());
}
