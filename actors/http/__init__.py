"""HTTP/1.1 on trio streams, parsed by llhttp.

Every streamed chunk passes through here twice. Libraries built on h11 add a millisecond of CPU to a turn.
"""
