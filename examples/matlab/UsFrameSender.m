classdef UsFrameSender < handle
    % Sends frames to the driver through the Java that comes with MATLAB. See docs/reference/scanner.md.
    %
    %   sender = UsFrameSender();
    %   acquired_s = UsFrameSender.clock_s();   % At the acquisition.
    %   sender.send(rf, acquired_s, struct('fs', 20.832e6, 'fc', 5.208e6, 'pitch', 0.3e-3));
    %
    % The socket never blocks. A frame is dropped while the driver has not answered the one before.

    properties
        budget_s = 0.01   % The longest wait for the socket; send waits at most twice.
    end

    properties (SetAccess = private)
        offered = 0
        delivered = 0
        problem = ''      % Why the last frame did not arrive, if it did not.
    end

    properties (Access = private)
        host
        port
        name
        channel = []
        outgoing = []
        incoming = []
        asked = ''        % 'clock' or 'frame', until its answer is read.
        asked_s = -Inf
        driver_s = 0
        heard_s = -Inf
    end

    methods (Static)
        function seconds = clock_s()
            % The steady clock that acquired_s must be on.
            seconds = 1e-9 * double(javaMethod('nanoTime', 'java.lang.System'));
        end

        function sender = to_last_address()
            % A new sender to the address that was last given in this MATLAB session, if any.
            [host, port] = strtok(getenv('US_DNN_SENDER_ADDRESS'));
            if isempty(host)
                sender = UsFrameSender();
            else
                sender = UsFrameSender(host, str2double(port));
            end
        end
    end

    methods
        function self = UsFrameSender(host, port)
            if nargin < 1, host = '127.0.0.1'; end
            if nargin < 2, port = 8766; end
            self.host = host;
            self.port = port;
            % Verasonics' VSX clears the base workspace, but not the environment.
            if nargin > 0, setenv('US_DNN_SENDER_ADDRESS', sprintf('%s %d', host, port)); end
        end

        function send(self, samples, acquired_s, settings)
            % Offer samples x elements [x waves] of RF or complex IQ. settings is a struct of fs, fc
            % and pitch, and any other keys of a frame file that describe the array and its waves.
            % A table such as element_delays has a row for each wave.
            [header, body] = self.encode(samples, settings);
            if self.offered == 0   % Not before, or copies loaded from a file would share a name.
                id = javaMethod('randomUUID', 'java.util.UUID');
                self.name = char(id.toString());
            end
            header.sender = self.name;
            header.counter = self.offered;
            header.acquired_s = acquired_s;
            self.offered = self.offered + 1;
            try
                self.offer(header, body);
            catch failure
                self.close();
                self.note(['no driver: ' strtok(failure.message, char(10))]);
            end
        end

        function close(self)
            % Hang up. The next frame connects again.
            if ~isempty(self.channel), self.channel.close(); end
            self.channel = [];
            self.asked = '';
            self.heard_s = -Inf;
        end

        function delete(self)
            self.close();
        end
    end

    methods (Access = private)
        function [header, body] = encode(~, samples, header)
            if ~isnumeric(samples) || ndims(samples) > 3
                error('us_dnn:samples', 'samples: expected numbers, as samples x elements [x waves]');
            end
            [header.samples, header.elements, ~] = size(samples);
            is_iq = ~isreal(samples);
            values = reshape(permute(samples, [2 1 3]), 1, []);
            if is_iq
                header.encoding = 'iq_float32';
                values = single(reshape([real(values); imag(values)], 1, []));
            elseif isa(samples, 'int16')
                header.encoding = 'rf_int16';
            else
                header.encoding = 'rf_float32';
                values = single(values);
            end
            body = typecast(values, 'int8');
        end

        function offer(self, header, body)
            deadline_s = self.clock_s() + self.budget_s;
            if isempty(self.channel)
                if self.clock_s() - self.asked_s < 0.2, return; end
                self.connect();
            end
            % A driver that is behind is looked at once, and not waited for.
            if ~self.progress(-Inf, true), return; end
            if self.clock_s() - self.heard_s > 0.25
                self.ask('clock', 'GET /clock', '', int8([]));
                if ~self.progress(deadline_s, true), return; end
            end
            header.driver_s = self.driver_s;
            header.heard_s = self.heard_s;
            header.sent_s = self.clock_s();
            self.ask('frame', 'POST /frame', sprintf('Us-Frame: %s\r\n', jsonencode(header)), body);
            self.progress(self.clock_s() + self.budget_s, false);
        end

        function connect(self)
            self.asked_s = self.clock_s();
            self.channel = javaMethod('open', 'java.nio.channels.SocketChannel');
            self.channel.configureBlocking(false);
            socket = self.channel.socket();
            socket.setTcpNoDelay(true);
            self.channel.connect(javaObject('java.net.InetSocketAddress', self.host, int32(self.port)));
        end

        function ask(self, what, request, fields, body)
            head = sprintf('%s HTTP/1.1\r\nHost: driver\r\n%sContent-Length: %d\r\n\r\n', ...
                request, fields, numel(body));
            self.outgoing = javaMethod('wrap', 'java.nio.ByteBuffer', [int8(head), body]);
            self.incoming = javaMethod('allocate', 'java.nio.ByteBuffer', int32(8192));
            self.asked = what;
            self.asked_s = self.clock_s();
        end

        function done = progress(self, deadline_s, needs_answer)
            % Write and read until the request is out, or answered, or the time is up.
            done = isempty(self.asked);
            while ~done
                if self.channel.finishConnect()
                    if self.outgoing.hasRemaining(), self.channel.write(self.outgoing); end
                    done = ~self.outgoing.hasRemaining() && (~needs_answer || self.answered());
                end
                if ~done && self.clock_s() > deadline_s
                    if self.clock_s() - self.asked_s > 2, error('us_dnn:link', 'no answer'); end
                    return
                end
            end
        end

        function done = answered(self)
            count = self.channel.read(self.incoming);
            done = false;
            if count < 0, error('us_dnn:link', 'the connection was closed'); end
            if count == 0, return; end
            bytes = self.incoming.array();
            text = char(reshape(max(bytes(1:self.incoming.position()), 0), 1, []));
            blank = strfind(text, sprintf('\r\n\r\n'));
            if isempty(blank), return; end
            body = text(blank(1) + 4:end);
            stated = regexpi(text, 'Content-Length: (\d+)', 'tokens', 'once');
            if ~isempty(stated) && numel(body) < str2double(stated{1}), return; end
            if strcmp(self.asked, 'clock')
                self.driver_s = str2double(body);
                self.heard_s = self.clock_s();
                if isnan(self.driver_s), error('us_dnn:link', 'another program has the port'); end
            elseif strncmp(text, 'HTTP/1.1 204', 12)
                self.delivered = self.delivered + 1;
                self.problem = '';
            else
                self.note(['the driver refused a frame: ' body]);
            end
            self.asked = '';
            done = true;
        end

        function note(self, problem)
            if ~strcmp(problem, self.problem), warning('us_dnn:sender', '%s', problem); end
            self.problem = problem;
        end
    end
end
