"""A stand-in for SQL Server. It speaks just enough of the protocol
for the real driver to sign in and read rows, and runs no SQL."""

import socketserver
import struct
import threading
from contextlib import contextmanager

PRELOGIN, LOGIN, TRANSACTION, CANCEL = 0x12, 0x10, 0x0E, 0x06
DONE = struct.pack("<BHHQ", 0xFD, 0, 0, 0)
TEXT = b"\xe7\xa0\x0f" + bytes.fromhex("0904d00034")


def wide(text):
    return text.encode("utf-16-le")


def counted(text, length="B"):
    return struct.pack(f"<{length}", len(text)) + wide(text)


def token(code, body):
    return struct.pack("<BH", code, len(body)) + body


def text_cell(text):
    return struct.pack("<H", len(wide(text))) + wide(text)


def rows(types, *cells):
    """`types` gives each column's type by its name, and each row is its cells, as they are sent."""
    described = (struct.pack("<IH", 0, 1) + kind + counted(name) for name, kind in types.items())
    header = struct.pack("<BH", 0x81, len(types)) + b"".join(described)
    return header + b"".join(b"\xd1" + b"".join(row) for row in cells)


def failure(number, text):
    body = struct.pack("<IBB", number, 1, 16) + counted(text, "H") + counted("") * 2 + bytes(4)
    return token(0xAA, body) + struct.pack("<BHHQ", 0xFD, 2, 0, 0)


class _Session(socketserver.StreamRequestHandler):
    def handle(self):
        while header := self.rfile.read(8):
            kind, _, size = struct.unpack(">BBH", header[:4])
            answer = self._answer(kind, self.rfile.read(size - 8))
            self.wfile.write(struct.pack(">BBHI", 4, 1, len(answer) + 8, 0) + answer)

    def _answer(self, kind, request):
        if kind == PRELOGIN:
            # One option: there is no encryption.
            return bytes([1, 0, 6, 0, 1, 0xFF, 2])
        if kind == CANCEL:
            return struct.pack("<BHHQ", 0xFD, 0x20, 0, 0)
        if kind == TRANSACTION:
            return token(0xE3, b"\x08\x08" + bytes(range(1, 9)) + b"\0") + DONE
        self.server.requests.append(request)
        for text, answer in self.server.answers.items():
            if wide(text) in request:
                return answer
        if kind == LOGIN:
            version = b"\x01\x74\0\0\x04" + counted("Stand-in") + bytes([16, 0, 0, 0])
            return token(0xAD, version) + token(0xE3, b"\x07\x05" + TEXT[3:] + b"\0") + DONE
        # What SQLAlchemy asks when it connects.
        return rows({"": TEXT}, [text_cell("READ COMMITTED")]) + DONE


@contextmanager
def stand_in(answers):
    """It gives the first of these answers whose text a request holds."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Session) as server:
        server.answers, server.requests = answers, []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
