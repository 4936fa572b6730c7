"""The usual way to run a bidirectional LSTM on a batch: the baseline for speed, and the tests' oracle."""

from torch import Tensor, nn

from asr_cli.nn.rnn import PaddedRnn


class PackedLstm(nn.Module):
    """`nn.LSTM(bidirectional=True)` on `pack_padded_sequence`, with the weights of a `PaddedRnn`."""

    def __init__(self, padded: PaddedRnn, host_lengths: Tensor) -> None:
        super().__init__()
        self.host_lengths = host_lengths
        self.is_sorted = bool((host_lengths.diff() <= 0).all())
        forward_rnn = padded.forward_rnn
        self.lstm = nn.LSTM(
            forward_rnn.input_size, forward_rnn.hidden_size, proj_size=forward_rnn.proj_size, bidirectional=True
        )
        reverse_weights = {f"{name}_reverse": value for name, value in padded.backward_rnn.state_dict().items()}
        self.lstm.load_state_dict(forward_rnn.state_dict() | reverse_weights)

    def forward(self, frames: Tensor, lengths: Tensor, states: None = None) -> Tensor:
        packed = nn.utils.rnn.pack_padded_sequence(frames, self.host_lengths, enforce_sorted=self.is_sorted)
        return nn.utils.rnn.pad_packed_sequence(self.lstm(packed)[0], total_length=len(frames))[0]
