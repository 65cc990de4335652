import { BarChart, CustomChart, LineChart, ParallelChart, ScatterChart } from 'echarts/charts';
import { GridComponent, TooltipComponent } from 'echarts/components';
import { init, use, type ECharts, type EChartsCoreOption } from 'echarts/core';
import { CanvasRenderer } from 'echarts/renderers';
import type { JSX, RefObject } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Standing } from '../standing.js';
import { formatNumber, plain } from '../text.js';

use([BarChart, CustomChart, LineChart, ParallelChart, ScatterChart]);
use([GridComponent, TooltipComponent, CanvasRenderer]);

const UNSEEN_DELAY_MS = 2000;

export type Colour = Standing | 'front' | 'text' | 'muted' | 'line' | 'card' | 'faint' | 'retry';

/** From the style sheet, in the present theme. */
export function colour(name: Colour): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** What the library tells about the item under the pointer. */
export interface Hit {
  seriesIndex: number;
  dataIndex: number;
}

export function tooltip(lines: (hit: Hit) => string[]): object {
  return {
    confine: true,
    transitionDuration: 0,
    backgroundColor: colour('card'),
    borderColor: colour('line'),
    textStyle: { color: colour('text'), fontSize: 13 },
    // The library would take a string for markup.
    formatter: (hit: Hit) =>
      Object.assign(document.createElement('div'), { innerText: lines(hit).map(plain).join('\n') }),
  };
}

export function axis(format: (value: number) => string = formatNumber): object {
  return {
    axisLine: { onZero: false, lineStyle: { color: colour('muted') } },
    axisLabel: {
      color: colour('muted'),
      textBorderColor: colour('card'),
      textBorderWidth: 3,
      formatter: format,
      hideOverlap: true,
    },
    splitLine: { lineStyle: { color: colour('line') } },
    nameTextStyle: { color: colour('text') },
  };
}

interface Props {
  /** What it shows, for those who cannot see it. */
  label: string;
  height: number;
  option(): EChartsCoreOption;
  /** It is drawn anew when one of these changes. */
  inputs: unknown[];
  onClick?(hit: Hit): void;
  /** The brushed intervals of each parallel axis, by the axis's id. */
  onBrush?(id: string, intervals: number[][]): void;
}

/** What is out of sight waits, so that a large study opens quickly; not for ever, since a page may be printed. */
export function useFirstSight(element: RefObject<HTMLElement | null>, act: (host: HTMLElement) => void): void {
  useEffect(() => {
    const stop = (): void => {
      observer.disconnect();
      clearTimeout(timer);
    };
    const start = (): void => {
      stop();
      act(element.current!);
    };
    const observer = new IntersectionObserver((entries) => entries.some((one) => one.isIntersecting) && start());
    const timer = setTimeout(start, UNSEEN_DELAY_MS);
    observer.observe(element.current!);
    return stop;
  }, []);
}

export function Chart(props: Props): JSX.Element {
  const element = useRef<HTMLDivElement>(null);
  const latest = useRef(props);
  latest.current = props;
  const [chart, setChart] = useState<ECharts>();
  useFirstSight(element, (host) => setChart(init(host)));

  useEffect(() => {
    if (!chart) return undefined;
    const host = element.current!;
    chart.on('click', (hit) => latest.current.onClick?.(hit as Hit));
    chart.on('axisareaselected', (event) => {
      const { parallelAxisId, intervals } = event as { parallelAxisId: string; intervals: number[][] };
      latest.current.onBrush?.(parallelAxisId, intervals);
    });
    chart.on('finished', () => host.setAttribute('aria-busy', 'false'));
    const sizes = new ResizeObserver(() => chart.getWidth() !== host.clientWidth && chart.resize());
    sizes.observe(host);
    return () => {
      sizes.disconnect();
      chart.dispose();
    };
  }, [chart]);

  useEffect(() => {
    if (!chart) return;
    element.current!.setAttribute('aria-busy', 'true');
    const textStyle = { fontFamily: getComputedStyle(document.body).fontFamily };
    chart.setOption({ animation: false, textStyle, ...props.option() }, { notMerge: true });
  }, [chart, ...props.inputs]);

  return <div ref={element} role="img" aria-label={props.label} style={{ height: `${props.height}px` }} />;
}

export function Legend({ items }: { items: Array<[colour: Colour | 'baseline', name: string]> }): JSX.Element {
  return (
    <p class="legend">
      {items.map(([shade, name]) => (
        <span key={name} class={`key ${shade}`}>
          {name}
        </span>
      ))}
    </p>
  );
}
