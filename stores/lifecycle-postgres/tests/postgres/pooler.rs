//! A proxy that does to a client, at every chance, what a transaction pooler does now and then.
//!
//! A statement is sent in two messages: `Parse` gives its SQL a name, and `Bind` runs the name.
//! Outside a transaction a pooler may send `Bind` to a server on which another client has given
//! that name to other SQL. Here the other SQL is what this client parsed before.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use crate::proxy::{IDLE, message};

const PARSE: u8 = b'P';
const BIND: u8 = b'B';

pub struct Pooler {
    pub options: PgConnectOptions,
    mixes_names: Arc<AtomicBool>,
}

impl Pooler {
    /// At first it mixes up only statements with the empty name, which no pooler tracks.
    pub async fn to(server: &PgConnectOptions) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let options = server.clone().host("127.0.0.1").port(port).ssl_mode(PgSslMode::Disable);
        let pooler = Self { options, mixes_names: Arc::default() };

        let address = (server.get_host().to_owned(), server.get_port());
        let mixes_names = pooler.mixes_names.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let server = TcpStream::connect(address.clone()).await.unwrap();
                tokio::spawn(relay(client, server, mixes_names.clone()));
            }
        });
        pooler
    }

    /// From now on it mixes up named statements too, as they are first run.
    pub fn stop_tracking(&self) {
        self.mixes_names.store(true, SeqCst);
    }
}

async fn relay(
    mut client: TcpStream,
    mut server: TcpStream,
    mixes_names: Arc<AtomicBool>,
) -> io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((requests, mut to_client), (answers, mut to_server)) = (client.split(), server.split());
    let (mut requests, mut answers) = (BufReader::new(requests), BufReader::new(answers));
    let is_idle = AtomicBool::new(true);

    let down = async {
        loop {
            let answer = message(answers.read_u8().await?, &body(&mut answers).await?);
            if answer[0] == IDLE[0] {
                is_idle.store(answer == IDLE, SeqCst);
            }
            to_client.write_all(&answer).await?;
        }
    };
    let up = async {
        // The first message has no tag.
        to_server.write_all(&message(0, &body(&mut requests).await?)[1..]).await?;
        let (mut latest, mut other) = (None, None);
        loop {
            let (tag, mut request) = (requests.read_u8().await?, body(&mut requests).await?);
            if tag == PARSE {
                other = latest.replace(request.clone());
            } else if tag == BIND
                && let Some(other) = other.take()
                && is_idle.load(SeqCst)
            {
                // The body is an empty portal name, the statement's name, and the arguments.
                let (name, arguments) = split_name(&request[1..]);
                if name.is_empty() || mixes_names.load(SeqCst) {
                    let unnamed = [b"\0", split_name(&other).1].concat();
                    to_server.write_all(&message(PARSE, &unnamed)).await?;
                    request = [b"\0\0", arguments].concat();
                }
            }
            to_server.write_all(&message(tag, &request)).await?;
        }
    };
    tokio::select! {
        ended = down => ended,
        ended = up => ended,
    }
}

async fn body(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut body = vec![0; stream.read_u32().await? as usize - 4];
    stream.read_exact(&mut body).await?;
    Ok(body)
}

fn split_name(bytes: &[u8]) -> (&[u8], &[u8]) {
    let end = bytes.iter().position(|&byte| byte == 0).unwrap();
    (&bytes[..end], &bytes[end + 1..])
}
