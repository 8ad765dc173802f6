//! Asks a target whether it is ready, and decides what a run of answers means.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::Member;

/// Short, because a booting machine's clients wait for the first good answer.
const UNHEALTHY_INTERVAL: Duration = Duration::from_millis(200);
const HEALTHY_INTERVAL: Duration = Duration::from_secs(1);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// A busy host misses a probe now and then; that is no reason to stop using it.
const SILENCES_TO_FAIL: u32 = 3;
const LONGEST_HEAD: u64 = 16 * 1024;
const MOST_HEADERS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Answer {
    Ready,
    /// Another status, a reply that is not HTTP, or a closed port.
    NotReady,
    /// A timeout or a broken connection, which says little about the target.
    Silence,
}

#[derive(Clone, Copy, Debug, Default)]
struct Health {
    healthy: bool,
    silences: u32,
}

impl Health {
    fn after(self, answer: Answer) -> Self {
        match answer {
            Answer::Ready => Self { healthy: true, silences: 0 },
            Answer::NotReady => Self::default(),
            Answer::Silence => {
                let silences = self.silences.saturating_add(1);
                Self { healthy: self.healthy && silences < SILENCES_TO_FAIL, silences }
            }
        }
    }
}

/// Keeps the member's health current for as long as it is in the set.
pub(crate) async fn watch(member: Arc<Member>) {
    let checks = async {
        let mut health = Health::default();
        loop {
            let answer = probe(member.target.health).await;
            health = health.after(answer);
            if member.healthy.swap(health.healthy, Ordering::Relaxed) != health.healthy {
                tracing::info!(address = %member.target.address, healthy = health.healthy, ?answer, "target changed");
            }
            let interval = if health.healthy { HEALTHY_INTERVAL } else { UNHEALTHY_INTERVAL };
            tokio::time::sleep(interval).await;
        }
    };
    member.until_removed::<()>(checks).await;
}

async fn probe(address: SocketAddr) -> Answer {
    match tokio::time::timeout(PROBE_TIMEOUT, ask(address)).await {
        Ok(Ok(answer)) => answer,
        Ok(Err(error)) if error.kind() == io::ErrorKind::ConnectionRefused => Answer::NotReady,
        Ok(Err(_)) | Err(_) => Answer::Silence,
    }
}

/// Uses a bare socket, so that no proxy variable or redirect can send the question elsewhere.
async fn ask(address: SocketAddr) -> io::Result<Answer> {
    let mut stream = TcpStream::connect(address).await?;
    let request = format!("GET /readyz HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).await?;
    let mut stream = stream.take(LONGEST_HEAD);
    let mut reply = Vec::with_capacity(512);
    while stream.read_buf(&mut reply).await? > 0 {
        if let Some(answer) = read_reply(&reply) {
            return Ok(answer);
        }
    }
    Ok(Answer::Silence)
}

/// `None` while the reply's head is incomplete.
fn read_reply(reply: &[u8]) -> Option<Answer> {
    let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
    let mut response = httparse::Response::new(&mut headers);
    match response.parse(reply) {
        Ok(httparse::Status::Partial) => None,
        Ok(_) if response.code == Some(200) => Some(Answer::Ready),
        _ => Some(Answer::NotReady),
    }
}

#[cfg(test)]
mod tests {
    use super::Answer::{NotReady, Ready, Silence};
    use super::*;

    fn healthy_after(answers: &[Answer]) -> bool {
        answers.iter().copied().fold(Health::default(), Health::after).healthy
    }

    #[test]
    fn one_answer_decides_but_silence_must_repeat() {
        assert!(!healthy_after(&[]));
        assert!(!healthy_after(&[Silence]));
        assert!(healthy_after(&[NotReady, Ready]));
        assert!(!healthy_after(&[Ready, NotReady]));
        assert!(!healthy_after(&[Ready, NotReady, Silence]));
        assert!(healthy_after(&[Ready, Silence, Silence]));
        assert!(!healthy_after(&[Ready, Silence, Silence, Silence]));
        assert!(healthy_after(&[Ready, Silence, Silence, Ready, Silence, Silence]));
    }

    #[test]
    fn only_a_whole_200_is_ready() {
        assert_eq!(read_reply(b"HTTP/1.1 200 OK\r\nA: b\r\n\r\nok"), Some(Ready));
        assert_eq!(read_reply(b"HTTP/1.1 200 O"), None);
        assert_eq!(read_reply(b"HTTP/1.1 302 Found\r\n\r\n"), Some(NotReady));
        assert_eq!(read_reply(b"\x15\x03\x01"), Some(NotReady));
    }
}
