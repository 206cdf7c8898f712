# frozen_string_literal: true

require 'open3'

module Bench
  # What Redmine pays under `watch` and under `--sample 1000`, with memprof's own process.
  class Watch
    # It has the interface of a profiler.
    class Watching < Memprof
      def initialize
        super(name: '`memprof watch`')
      end

      def samples?
        true
      end

      def record(target)
        folder = File.join(File.dirname(ENV.fetch('MEMPROF_HOME')), 'incidents')
        Open3.popen2e(program, 'watch', target.pid.to_s, '--dir', folder) do |_, events, watch|
          raise Error, 'watch did not attach' unless events.each_line.any?(/is being watched/)

          yield
        ensure
          Process.kill(:TERM, watch.pid) if watch.alive?
          events.read
        end
      end
    end

    MODE = Mode.new(nil, nil, 1.01, 1.003)

    def initialize(report, quick:)
      @report = report
      @quick = quick
    end

    def run
      RedmineCpu.new(@report, quick: @quick, modes: { Watching.new => MODE, SAMPLED => MODE }, fine: true).run
    end
  end
end
