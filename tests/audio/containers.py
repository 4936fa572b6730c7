"""Media files with several tracks, late starts, gaps and damage."""

import av
import numpy as np


def write_tracks(path, tracks, rate=16_000, codec="aac", default_track=None, video_seconds=0, layout="mono"):
    """Write one audio stream for each of `tracks`, a list of (start in seconds, samples) pairs."""
    with av.open(str(path), "w") as file:
        packets = []
        video = file.add_stream("flv" if path.suffix == ".flv" else "mpeg4", rate=5) if video_seconds else None
        if video:
            video.codec_context.width = video.codec_context.height = 32
        streams = [file.add_stream(codec, rate=rate, layout=layout) for _ in tracks]
        if default_track:
            streams[default_track - 1].disposition = av.stream.Disposition.default
        file.start_encoding()
        if video:
            for index in range(5 * video_seconds):
                frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
                frame.pts = index
                packets += video.encode(frame)
            packets += video.encode(None)
        for stream, parts in zip(streams, tracks, strict=True):
            samples = np.concatenate([np.atleast_2d(part) for _, part in parts], axis=1).astype(np.float32)
            samples = np.ascontiguousarray(np.broadcast_to(samples, (stream.codec_context.channels, samples.shape[1])))
            frame = av.AudioFrame.from_ndarray(samples, format="fltp", layout=layout)
            frame.sample_rate, frame.pts = rate, 0
            encoded_starts = np.cumsum([0, *(np.shape(part)[-1] / rate for _, part in parts[:-1])])
            for packet in (*stream.encode(frame), *stream.encode(None)):
                index = max(np.searchsorted(encoded_starts, float(packet.pts * packet.time_base), "right") - 1, 0)
                shift = round((parts[index][0] - encoded_starts[index]) / float(packet.time_base))
                packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                packets.append(packet)
        file.mux(sorted(packets, key=lambda packet: float(packet.dts * packet.time_base)))
    return path


def overwrite_packets(path, start_seconds, end_seconds):
    """Overwrite the bytes from the packet at `start_seconds` to the one at `end_seconds`."""
    with av.open(str(path)) as file:
        packets = [packet for packet in file.demux(audio=0) if packet.size and packet.pos is not None]
        times = [float((packet.pts - packets[0].pts) * packet.time_base) for packet in packets]
        start, end = (packets[index].pos for index in np.searchsorted(times, [start_seconds, end_seconds]))
    data = path.read_bytes()
    path.write_bytes(data[:start] + b"\xfe" * (end - start) + data[end:])
    return path
