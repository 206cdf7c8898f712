# frozen_string_literal: true

module Bench
  # What memprof adds to Redmine's resident memory, at three equally spaced counts of requests.
  #
  # It is measured from outside, as the resident part of the mappings that appeared during attach or
  # carry memprof's name. That could miss an anonymous mapping made later, so the limits are applied
  # to the larger of this and memprof's own figure.
  class Memory
    Reading = Struct.new(:requests, :application, :measured, :reported, :keeper) do
      def added
        [measured, reported].max
      end
    end

    SHARE_LIMIT = 0.15
    # Over the last step, memprof may grow by this much more than the application does.
    GROWTH_ALLOWANCE = 0.02
    STEPS = 3

    def initialize(report, quick:)
      @report = report
      @step = quick ? 50 : 1000
    end

    def run
      @report.heading('Redmine: memory')
      readings = Server.open { |server| measure(server) }
      print_readings(readings)
      print_limits(readings)
    end

    private

    def measure(server)
      before = Mappings.new(server.pid)
      DEFAULT.record(server) do
        added = Mappings.new(server.pid).added_since(before)
        (1..STEPS).map do |step|
          (((step - 1) * @step)...(step * @step)).each { |number| server.request(number) }
          read(server, step * @step, added)
        end
      end
    end

    def read(server, requests, added)
      mappings = Mappings.new(server.pid)
      measured = mappings.rss_bytes_in(added, or_named: /memfd:memprof|anon(_shmem)?:memprof/)
      Reading.new(requests, mappings.rss_bytes - measured, measured,
                  DEFAULT.report(server).fetch('recording').fetch('agent_bytes'),
                  Machine.status_bytes(DEFAULT.keeper_pid(server), 'VmRSS'))
    end

    def print_readings(readings)
      rows = readings.map do |reading|
        requests, *sizes = reading.to_a
        [requests, *sizes.map { |bytes| @report.mebibytes(bytes) }]
      end
      @report.table(['Requests', "Redmine's own RSS", "RSS of memprof's mappings", '`agent_bytes`',
                     "Keeper's RSS"], rows)
    end

    def print_limits(readings)
      @report.table(%w[Figure Measured Limit Result],
                    [share_row(readings.first), growth_row(*readings.last(2))])
    end

    def share_row(reading)
      share = reading.added.fdiv(reading.application)
      ["Added after #{reading.requests} requests", percent(share), percent(SHARE_LIMIT),
       @report.verdict(share <= SHARE_LIMIT)]
    end

    def growth_row(earlier, later)
      ours = later.added.fdiv(earlier.added) - 1
      theirs = later.application.fdiv(earlier.application) - 1
      ["Growth from #{earlier.requests} to #{later.requests} requests", percent(ours),
       "Redmine's #{percent(theirs)}, plus #{percent(GROWTH_ALLOWANCE)}",
       @report.verdict(ours <= [theirs, 0].max + GROWTH_ALLOWANCE)]
    end

    def percent(fraction)
      format('%.1f%%', fraction * 100)
    end
  end
end
