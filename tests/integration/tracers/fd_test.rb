require_relative '../support/tracing'

class FdTest < IntegrationTestCase
  include Tracing

  WORK = <<~'RUBY'.freeze
    require 'socket'
    def work(path)
      File.open(path, 'w') { |file| file.sync = true; 7.times { file.write('x' * 1000) }; file.fsync }
      File.open(path) { |file| nil while file.read(3000) }
      IO.copy_stream(path, "#{path}.copy")
      server = TCPServer.new('127.0.0.1', 0)
      client = TCPSocket.new('127.0.0.1', server.addr[1])
      served = server.accept
      5.times { client.send('ping', 0); served.recv(100); served.sendmsg('pong!'); IO.select([client]); client.recvmsg(100) }
      client.write('a', 'b') if RUBY_VERSION >= '2.5'
      server.addr[1].tap { [server, client, served].each(&:close) }
    end
  RUBY
  # What strace calls them.
  SYSTEM_CALLS = { 'send' => 'sendto', 'recv' => 'recvfrom', 'select' => 'pselect6', 'pread' => 'pread64' }.freeze
  WATCHED = %w[read write readv writev sendto recvfrom sendmsg recvmsg connect accept accept4 pselect6 poll ppoll
               fsync sendfile copy_file_range].freeze

  def path = File.join(folder, 'data')

  # The results of the calls between the two marks, by name.
  def results_in(log)
    File.read(log)[/FROM.*TO/m].scan(/^(\w+)\(.* = (-?\d+)/).group_by(&:first).transform_values { |calls| calls.map { _1[1].to_i } }
  end

  def test_counts_and_bytes_agree_with_strace
    start_evaluator("#{WORK}work('#{path}')")
    trace('fd')
    log = File.join(folder, 'strace.log')
    strace = start(['strace', '-o', log, '-p', target.pid.to_s, '-e', "trace=access,#{WATCHED.join(',')}"], ready: false, err: %i[child out])
    assert_match(/attached/, strace.read_line)
    # It stands still at each end, so that both tools see the same calls.
    pause = ->(mark) { "File.readable_real?('#{mark}'); Process.kill(:STOP, $$)" }
    target.tell("#{pause['FROM']}; work('#{path}'); #{pause['TO']}".dump)
    wait_until('it has stopped') { File.read(log).include?('stopped by SIGSTOP') }
    memprof!('reset', target.pid)
    Process.kill(:CONT, target.pid)
    wait_until('it has stopped again') { File.read(log).scan('stopped by SIGSTOP').size == 2 }

    figures = traced('fd').except('files').transform_keys(SYSTEM_CALLS)
    results = results_in(log).slice(*WATCHED)
    assert_equal results.transform_values(&:size), each_of(figures, 'calls')
    assert_empty %w[read write writev sendto recvfrom sendmsg recvmsg connect] - results.keys
    each_of(figures, 'actual').compact.each { |name, bytes| assert_equal results[name].select(&:positive?).sum, bytes, name }
  end

  on_rubies(:files_and_peers, Rubies::OLDEST_AND_NEWEST) do |ruby|
    start_evaluator(WORK, ruby: ruby)
    trace('fd')
    port = evaluate("work('#{path}')")
    files = traced('fd')['files'].to_h { [_1['file'], _1.values_at('read_bytes', 'written_bytes')] }
    # conda-forge's Ruby 4.0 copies through syscall(), which is not traced.
    copied = ruby.series >= 400 ? 0 : 7000
    assert_equal [7000 + copied, 7000], files[path]
    assert_equal [0, copied], files.fetch("#{path}.copy", [0, 0])
    assert_equal [25, ruby.series >= 205 ? 22 : 20], files["127.0.0.1:#{port}"]
    assert_equal [20, 25], files["clients of 127.0.0.1:#{port}"]
  end

  def test_descriptors_from_before_attach_and_reused_numbers
    start_evaluator(<<~RUBY)
      require 'socket'
      log = File.open('#{path}', 'w').tap { _1.sync = true }
      server = UNIXServer.new('#{path}.socket')
      client = UNIXSocket.new('#{path}.socket')
    RUBY
    trace('fd')
    took = timed(<<~RUBY)
      log.write('12345')
      log.reopen('#{path}.2', 'w').write('123')
      log.close
      File.write('#{path}.3', '1')
      client.write('12')
      client.wait_readable(0.1)
    RUBY
    files = traced('fd')['files']
    written = column(files, 'file', 'written_bytes').except('(pipe)')
    assert_equal({ path => 5, "#{path}.2" => 3, "#{path}.3" => 1, "unix:#{path}.socket" => 2 }, written)
    assert_time 100, took, column(files, 'file', 'time_ms')["unix:#{path}.socket"]
  end
end
