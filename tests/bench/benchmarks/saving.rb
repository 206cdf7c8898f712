# frozen_string_literal: true

require 'fileutils'
require 'tmpdir'

module Bench
  # How long it takes to get the stack of every allocation in Redmine into a file.
  #
  # Both start from the running server, after the same requests. StackProf's time is that of
  # `StackProf.results(path)`, and memprof's that of the whole `report` command. StackProf holds
  # every sample in the server, twice while it saves, which is what limits the number of requests.
  class Saving
    FORMATS = %w[text yaml json stats folded speedscope pprof html].freeze
    FACTOR = 20
    WARM_UP = 20

    def initialize(report, quick:)
      @report = report
      @requests = quick ? 10 : 100
      @rounds = quick ? 1 : 5
    end

    def run
      @report.heading("Redmine: writing a profile of #{@requests} requests, with every stack")
      Dir.mktmpdir('memprof-saving') do |dir|
        @file = File.join(dir, 'profile')
        Server.open { |server| measure(server) }
      end
    end

    private

    def measure(server)
      WARM_UP.times { |number| server.request(number) }
      ours, whole_stacks = ALL_STACKS.record(server) do
        allocated = send_requests(server)
        ALL_STACKS.check_count('objects', ALL_STACKS.report(server).dig('objects', 'allocated'), allocated)
        [FORMATS.to_h { |name| ["`--format #{name}`", time_report(server, '--format', name)] },
         %w[yaml json].to_h do |name|
           ["`--format #{name} --by stack`", time_report(server, '--format', name, '--by', 'stack')]
         end]
      end
      print_table(time_stackprof(server), ours.merge(whole_stacks))
    end

    # Returns the objects that they allocated.
    def send_requests(server)
      before = Integer(server.ask('allocated'))
      @requests.times { |number| server.request(number) }
      Integer(server.ask('allocated')) - before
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
      send_requests(server)
      time_writing { server.ask('save', "stackprof_1?#{URI.encode_www_form_component(@file)}") }
        .tap { @peak = Machine.status_bytes(server.pid, 'VmHWM') }
    end

    def print_table((their_seconds, their_size), ours)
      rows = ours.map do |name, (seconds, size)|
        [name, format('%.0f ms', seconds * 1000), @report.mebibytes(size),
         @report.fraction(seconds, their_seconds), "1/#{FACTOR}",
         @report.verdict(seconds * FACTOR <= their_seconds)]
      end
      theirs = [STACKPROF_1.name, format('%.0f ms', their_seconds * 1000), @report.mebibytes(their_size)]
      @report.table(['Written by', 'Time', 'File', "Of StackProf's time", 'Limit', 'Result'], [theirs, *rows])
      @report.text("With StackProf, the server's memory peaked at #{@report.mebibytes(@peak)}.")
    end
  end
end
