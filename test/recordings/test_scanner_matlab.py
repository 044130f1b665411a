"""The MATLAB senders under Octave, with a made-up Verasonics workspace."""

import socket

import numpy as np
import pytest
from phantoms import CYST_M, centres_m, cyst_frame
from scanners import HAS_OCTAVE, Receiver, free_port, octave
from scipy.io import savemat

pytestmark = pytest.mark.skipif(not HAS_OCTAVE, reason="needs Octave and Java")

PLAIN = """
warning('off', 'backtrace');
settings = struct('fs', 20e6, 'fc', 5e6, 'pitch', 3e-4, 'demod_frequency', 5e6);
rf = reshape(1:16 * 8, 16, 8);
for port = [{absent}, {stuck}]
  sender = UsFrameSender('127.0.0.1', port);
  for k = 1:5, sender.send(rf, sender.clock_s(), settings); pause(0.01); end
  assert(sender.delivered == 0);
end
sender = UsFrameSender('127.0.0.1', {port});
for samples = {{int16(rf), rf / 4, rf - 1i, rf(1:4, :)}}
  for k = 1:5, sender.send(samples{{1}}, sender.clock_s() - 1, settings); pause(0.02); end
  sender.close(); pause(0.2);
end
"""
VERASONICS = """
warning('off', 'backtrace');
us_dnn_sender = UsFrameSender('127.0.0.1', {port});
{before_scanning}
load scan.mat
Trans = struct('type', 0, 'numelements', 128, 'frequency', fc / 1e6, 'units', 'mm', ...
  'spacing', pitch * fc / 1540, 'lensCorrection', 1.5, 'ConnectorES', wiring(:));
Resource.Parameters = struct('speedOfSound', 1540, 'simulateMode', 0);
TW.peak = 2;
TX = struct('waveform', 1, 'focus', {{40, 0}}, 'Steer', {{[-0.3 0], [0.1 0]}}, ...
  'Delay', (0:127) * Trans.spacing * sin(0.1));
depth = (t0 * fc + 2 * 1.5e-3 * fc / 1540 + 2 + mean(TX(2).Delay)) / 2;
n = rows(rf);
Receive = struct('bufnum', 1, 'framenum', 1, 'Apod', ones(1, 128), 'startDepth', depth, ...
  'startSample', {{1, n + 1}}, 'endSample', {{n, 2 * n}}, 'sampleMode', 'NS200BW', ...
  'decimSampleRate', fs / 1e6, 'quadDecim', 1);
Event = struct('tx', {{1, 2, 0}}, 'rcv', {{1, 2, 0}});
RData = zeros(2 * n, 128, 'int16');
RData(n + 1:end, wiring) = rf;
function RData = tagged(RData, time_s)
  tag = typecast(uint32(mod(round(time_s / 25e-6) - 20000, 2^32)), 'int16');
  RData([1, 2, end / 2 + 1, end / 2 + 2], 1) = [tag(:); tag(:)];
end
"""
AGEING = """
us_dnn_verasonics(RData);
began_s = UsFrameSender.clock_s();
while us_dnn_sender.delivered < 3 && UsFrameSender.clock_s() < began_s + 30
  us_dnn_verasonics(tagged(RData, UsFrameSender.clock_s() - began_s)); pause(0.02);
end
acquired_s = UsFrameSender.clock_s(); pause(0.5);
us_dnn_sender.budget_s = 5;
for k = 1:3, us_dnn_verasonics(tagged(RData, acquired_s - began_s)); pause(0.05); end
us_dnn_verasonics(tagged(RData, acquired_s - began_s - 0.2));
Resource.Parameters.simulateMode = 2;
us_dnn_verasonics(tagged(RData, UsFrameSender.clock_s() - began_s));
printf('%.6f', acquired_s);
"""
UNTIL_RECEIVED = """
began_s = UsFrameSender.clock_s();
while ~exist('received', 'file') && UsFrameSender.clock_s() < began_s + 20
  us_dnn_verasonics(tagged(RData, UsFrameSender.clock_s() - began_s)); pause(0.02);
end
"""
SEQUENCE = """
count = 16; c = 1540; fc = 2.5e6; radius = 0.02;
Trans = struct('type', 1, 'numelements', count, 'frequency', fc / 1e6, 'units', 'wavelengths', ...
  'spacing', 0.5, 'lensCorrection', 0, 'radius', radius * fc / c);
Trans.HVMux.ApertureES = [[1:12, 0 0 0 0]; [0 0 0 0, 5:12, 1:4]].';
TW = struct('peak', 0, 'Parameters', {[2.5 0.67 2 1], [2.5 0.67 2 -1]});
ramp = (0:11) * Trans.spacing * sin(0.2);
TX = struct('waveform', {1, 2}, 'focus', 0, 'aperture', 1, 'Apod', ones(1, 12), 'Delay', ramp);
Receive = struct('bufnum', 1, 'framenum', 1, 'mode', 0, 'aperture', {1, 2, 1, 2}, ...
  'Apod', {[0 ones(1, 11)], ones(1, 12), [0 ones(1, 11)], ones(1, 12)}, 'startDepth', 5, ...
  'startSample', {1, 33, 65, 89}, 'endSample', {32, 64, 88, 112}, 'sampleMode', 'NS200BW', ...
  'decimSampleRate', 10, 'quadDecim', 1);
Event = struct('tx', {1, 1, 2, 2}, 'rcv', {1, 2, 3, 4});
RData = int16(100 * (1:112).' + (1:12));
"""


def test_the_sender_encodes_reconnects_and_waits_for_nobody(tmp_path):
    with Receiver() as receiver, socket.create_server(("127.0.0.1", 0)) as stuck:
        ports = {"port": receiver.port, "absent": free_port(), "stuck": stuck.getsockname()[1]}
        done = octave(PLAIN.format(**ports), tmp_path)
    rf = np.arange(1, 129).reshape(8, 16).T
    by_type = {live.frame.samples.dtype.name: live.frame.samples for live in receiver.frames}
    for kind, expected in [("int16", rf), ("float32", rf / 4), ("complex64", rf - 1j)]:
        np.testing.assert_array_equal(by_type[kind], expected)
    assert done.stderr.count("refused a frame: data: 4 samples") == 1
    assert "no driver" in done.stderr


@pytest.fixture
def true(tmp_path):
    """Save a frame for the made-up workspace, and return its settings."""
    frame = cyst_frame(angle_rad=0.1, min_depth_m=0.005)
    true = frame.acquisition
    scan = {"fs": true.sampling_freq_hz, "fc": true.center_freq_hz, "t0": true.start_time_s}
    wiring = np.random.default_rng(0).permutation(128) + 1.0
    savemat(
        tmp_path / "scan.mat", scan | {"pitch": true.pitch_m, "rf": frame.samples, "wiring": wiring}
    )
    return true


def first_frame(script, folder, before_scanning=""):
    class Telling(Receiver):
        def _keep(self):
            super()._keep()
            (folder / "received").touch()

    with Telling() as receiver:
        workspace = VERASONICS.format(port=receiver.port, before_scanning=before_scanning)
        done = octave(workspace + script + UNTIL_RECEIVED, folder)
    assert receiver.frames, (receiver.problems, done.stderr)
    return receiver.frames[0].frame


@pytest.mark.usefixtures("true")
def test_verasonics_sends_an_inverted_pair_from_a_curved_multiplexed_array(tmp_path):
    frame = first_frame(SEQUENCE, tmp_path)
    assert frame.acquisition.radius_m == pytest.approx(0.02)
    assert frame.acquisition.start_time_s == pytest.approx(4e-6)
    for wave, sign in zip(frame.waves, (1, -1), strict=True):
        assert wave.angle_rad == pytest.approx(0.2)
        assert wave.element_delays_s(frame.geometry.array, 1540)[0] == pytest.approx(0, abs=1e-11)
        assert wave.weights == (sign,) * 12 + (0,) * 4
        assert wave.receiving == tuple(range(1, 16))
    # A sample is 100 times its row of the buffer, plus its channel.
    assert frame.samples[0, 2].tolist() == [0, *range(302, 313), *range(3501, 3505)]
    assert frame.samples[1, 23].tolist() == [0, *range(8802, 8813), *range(11201, 11205)]
    assert not frame.samples[1, 24:].any(), "a shorter wave is padded"
    assert not frame.samples[:, :2].any(), "each wave has a time tag"


def test_vantage_nxt_sends_to_the_address_that_vsx_has_cleared(tmp_path, true):
    frame = first_frame("Receive = rmfield(Receive, 'quadDecim');", tmp_path, "clear all")
    assert frame.acquisition.model_dump() == pytest.approx(true.model_dump(), rel=1e-6)
    assert not frame.samples[:2].any(), "the time tag is no echo"


def test_a_verasonics_frame_keeps_its_geometry_and_its_age(tmp_path, imager, true):
    with Receiver() as receiver:
        done = octave(VERASONICS.format(port=receiver.port, before_scanning="") + AGEING, tmp_path)
    last = receiver.frames[-1]
    assert last.frame.acquisition.model_dump() == pytest.approx(true.model_dump(), rel=1e-6)
    assert centres_m(imager(last.frame)) == [pytest.approx(CYST_M[:2], abs=3e-4)]
    # Java's clock is time.monotonic on Linux. This frame waited 0.5 s, and was offered thrice.
    assert last.acquired_s == pytest.approx(float(done.stdout), abs=0.1)
    assert not receiver.problems
    assert "simulateMode" in done.stderr
