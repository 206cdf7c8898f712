# frozen_string_literal: true

require 'fileutils'
require 'tmpdir'

module Bench
  # How long it takes to get the stack of every allocation in Redmine into a file.
  #
  # Both start from the running server, after the same requests. StackProf's time is that of
  # `StackProf.results(path)`, and memprof's that of the whole `report` command. StackProf needs
  # about half a gigabyte a request to save, so the two are compared on a few. Its time grows with
  # every request, and memprof's only with new stacks, which a second and longer run shows.
  class Saving
    FORMATS = %w[text yaml json stats folded speedscope pprof html].freeze
    VIEWS = [*FORMATS.map { |name| ['--format', name] },
             *%w[yaml json].map { |name| ['--format', name, '--by', 'stack'] }].freeze
    FACTOR = 20
    MEMORY_LIMIT = 4 * (1024**3)
    WARM_UP = 20

    def initialize(report, quick:)
      @report = report
      @requests = quick ? 1 : 5
      @many_requests = quick ? 10 : 100
      @rounds = quick ? 1 : 3
    end

    def run
      @report.heading('Redmine: writing a profile with every stack')
      Dir.mktmpdir('memprof-saving') do |dir|
        @file = File.join(dir, 'profile')
        Server.open { |server| measure(server) }
      end
    end

    private

    def measure(server)
      Command.run('prlimit', '--pid', server.pid, "--as=#{MEMORY_LIMIT}")
      send_requests(server, WARM_UP)
      few, many = [@requests, @many_requests].map { |count| time_memprof(server, count) }
      print_table(time_stackprof(server), few, many)
      peak = @report.mebibytes(Machine.status_bytes(server.pid, 'VmHWM'))
      @report.text("While StackProf saved, the server's memory rose to #{peak}.")
    end

    # Returns the objects that they allocated.
    def send_requests(server, count)
      before = Integer(server.ask('allocated'))
      count.times { |number| server.request(number) }
      Integer(server.ask('allocated')) - before
    end

    def time_memprof(server, count)
      ALL_STACKS.record(server) do
        allocated = send_requests(server, count)
        recorded = ALL_STACKS.report(server).fetch('objects').fetch('allocated')
        ALL_STACKS.check_count('objects', recorded, allocated)
        VIEWS.map { |options| time_report(server, *options) }
      end
    end

    # Returns the seconds that the block takes, and the size of the file that it writes.
    def time_writing
      started = Machine.now
      yield
      [Machine.now - started, File.size(@file)].tap { FileUtils.rm(@file) }
    end

    def time_report(server, *options)
      seconds, sizes = Array.new(@rounds) do
        time_writing { Command.run(ALL_STACKS.program, 'report', server.pid, *options, '-o', @file) }
      end.transpose
      [Statistics.median(seconds), sizes.last]
    end

    def time_stackprof(server)
      raise Error, 'StackProf is not installed' unless STACKPROF_1.available_in?(server)

      server.ask('start', 'stackprof_1')
      send_requests(server, @requests)
      time_writing { server.ask('save', "stackprof_1?#{URI.encode_www_form_component(@file)}") }
    end

    def cells((seconds, size))
      [format('%.0f ms', seconds * 1000), @report.mebibytes(size)]
    end

    def print_table(theirs, few, many)
      rows = VIEWS.zip(few, many).map do |options, ours, later|
        ["`#{options.join(' ')}`", *cells(ours), @report.fraction(ours.first, theirs.first),
         "1/#{FACTOR}", @report.verdict(ours.first * FACTOR <= theirs.first), *cells(later)]
      end
      @report.table(['Written by', "#{@requests} requests", 'File', "Of StackProf's time", 'Limit',
                     'Result', "#{@many_requests} requests", 'File'],
                    [[STACKPROF_1.name, *cells(theirs)], *rows])
    end
  end
end
